libfftconv_a_SOURCES += \
    src/base/field.h \
    src/base/field_rules.h
