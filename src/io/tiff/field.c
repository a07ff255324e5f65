#include "io/tiff/field.h"

#include <string.h>

bool field_get(TIFF *tiff, int tag, ExifField *field)
{
    const TIFFField *form = TIFFFindField(tiff, (uint32_t)tag, TIFF_ANY);
    if (!form)
        return false;
    *field = (ExifField){EXIF_IMAGE, tag, (int)TIFFFieldDataType(form), 0, NULL};
    uint16_t short_count = 0;
    uint32_t long_count = 0;
    if (TIFFFieldSetGetCountSize(form) == sizeof long_count)
        TIFFGetField(tiff, (uint32_t)tag, &long_count, &field->values);
    else if (TIFFFieldSetGetCountSize(form) == sizeof short_count)
        TIFFGetField(tiff, (uint32_t)tag, &short_count, &field->values);
    else if (field->type == TIFF_ASCII && TIFFGetField(tiff, (uint32_t)tag, &field->values) && field->values)
        field->count = (int64_t)strlen(field->values) + 1;
    field->count += short_count + long_count;
    return field->values && field->count > 0;
}

/* Each new directory forgets what was registered. */
static const TIFFField *register_form(TIFF *tiff, const ExifField *field)
{
    const uint32_t tag = (uint32_t)field->tag;
    const TIFFFieldInfo form = {
        tag,          TIFF_VARIABLE2,           TIFF_VARIABLE2,          (TIFFDataType)field->type,
        FIELD_CUSTOM, .field_oktochange = true, .field_passcount = true, .field_name = "kept"};
    if (!TIFFFindField(tiff, tag, TIFF_ANY))
        TIFFMergeFieldInfo(tiff, &form, 1);
    return TIFFFindField(tiff, tag, TIFF_ANY);
}

bool field_put(TiffHandle *handle, const ExifField *field, Error *error)
{
    const TIFFField *form = register_form(handle->tiff, field);
    if (!form)
        return handle_check(handle, false, error);
    const bool has_count = TIFFFieldSetGetCountSize(form) > 0;
    if (TIFFDataWidth(TIFFFieldDataType(form)) != exif_type_bytes(field->type) ||
        (!has_count && field->type != TIFF_ASCII))
        return true;
    const uint32_t tag = (uint32_t)field->tag;
    return handle_check(handle,
                        has_count ? TIFFSetField(handle->tiff, tag, (uint32_t)field->count, field->values)
                                  : TIFFSetField(handle->tiff, tag, field->values),
                        error);
}

const char *field_text(const Exif *fields, int tag)
{
    const ExifField *field = exif_find(fields, EXIF_IMAGE, tag);
    return field && exif_type_bytes(field->type) == 1 ? field->values : NULL;
}

bool field_set_text(Exif *fields, int tag, const char *text, Error *error)
{
    return exif_set(
        fields, &(ExifField){EXIF_IMAGE, tag, TIFF_ASCII, (int64_t)strlen(text) + 1, (char *)text}, error);
}
