# shellcheck shell=bash
# Completion of fftconv for bash. Where it offers nothing, bash offers file names.

_fftconv_options='--kernel --normalize --kernel-zoom --correlate --origin --mode --boundary --region --type
    --gain --bias --abs --rescale --linear --combine --as --precision --missing --nodata --output-nodata
    --alpha --weight --mask --deconvolve --background --output --format --compress --quality --hdu --axes
    --strip --in-place --no-clobber --backend --device --method --tile --threads --memory --shard --explain
    --stats --plot-kernel --progress --quiet --help --version'

# The words for an option's value. One that ends in a colon needs more after it.
_fftconv_values() {
    # An optional value comes only after an equals sign.
    case $1 in
    --normalize=) echo sum abs peak none ;;
    --progress=) echo auto always never ;;
    esac
    case ${1%=} in
    -k | --kernel)
        echo gaussian: box: disk: motion: moffat: airy: annulus: exponential: beam: log: dog: gabor: \
            unsharp: sharpen laplacian sobel-x sobel-y identity transfer:
        ;;
    --origin) echo center center-low peak ;;
    -m | --mode) echo same full valid ;;
    -b | --boundary) echo replicate zero constant: symmetric reflect101 wrap renormalize ;;
    -t | --type) echo u8 i8 u16 i16 u32 i32 f16 f32 f64 ;;
    --missing) echo keep interpolate fill propagate skip zero ;;
    --combine) echo subtract divide ;;
    --as) echo data sigma variance ;;
    --deconvolve) echo rl rl-classic ;;
    --alpha) echo weighted keep plain ;;
    --precision) echo auto single double ;;
    -f | --format) echo png tiff fits jpeg pnm npy exr ;;
    --compress) echo none deflate lzw zstd ;;
    --backend) echo auto cpu cuda ;;
    --method) echo auto fft direct separable ;;
    esac
}

_fftconv() {
    local word=${COMP_WORDS[COMP_CWORD]} option=${COMP_WORDS[COMP_CWORD - 1]} choices
    # bash splits --option=value into three words.
    if [[ $word == = ]]; then
        word='' option+='='
    elif [[ $option == = ]]; then
        option=${COMP_WORDS[COMP_CWORD - 2]}=
    fi
    choices=$(_fftconv_values "$option")
    [[ -z $choices && $word == -* ]] && choices=$_fftconv_options
    mapfile -t COMPREPLY < <(compgen -W "$choices" -- "$word")
    if [[ $option == -k || ${option%=} == --kernel ]]; then
        mapfile -t -O "${#COMPREPLY[@]}" COMPREPLY < <(compgen -f -- "$word")
        [[ ${COMPREPLY[*]} == *: ]] || compopt -o filenames # which would quote the colon
    fi
    [[ ${COMPREPLY[*]} != *: ]] || compopt -o nospace
}

complete -o default -F _fftconv fftconv
