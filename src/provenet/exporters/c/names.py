"""Users' names and texts as C identifiers and comments, which they cannot break out of."""

import re
import unicodedata
from pathlib import Path

from provenet.core.errors import FileFormatError

_KEYWORDS = """
alignas alignof and and_eq asm auto bitand bitor bool break case catch char class co_await co_return co_yield compl
concept const const_cast consteval constexpr constinit continue decltype default delete do double dynamic_cast else
enum explicit export extern false float for friend goto if inline int long mutable namespace new noexcept not not_eq
nullptr operator or or_eq private protected public register reinterpret_cast requires restrict return short signed
sizeof static static_assert static_cast struct switch template this thread_local throw true try typedef typeid
typename typeof typeof_unqual union unsigned using virtual void volatile while xor xor_eq
"""
# Each also with the suffixes of its other types.
_MATHEMATICS = """
acos acosh asin asinh atan atan2 atanh cabs cacos cacosh carg casin casinh catan catanh cbrt ccos ccosh ceil cexp
cimag clog clog10 conj copysign cos cosh cpow cproj creal csin csinh csqrt ctan ctanh drem erf erfc exp exp10 exp2
expm1 fabs fdim finite floor fma fmax fmin fmod frexp gamma hypot ilogb isinf isnan j0 j1 jn ldexp lgamma llrint
llround log log10 log1p log2 logb lrint lround modf nan nearbyint nextafter nexttoward pow pow10 remainder remquo rint
round roundeven scalb scalbln scalbn signbit significand sin sincos sinh sqrt tan tanh tgamma trunc y0 y1 yn
"""
# What the C library, compilers or their headers define. A function of the same name would replace theirs.
_LIBRARY = """
abort abs access aligned_alloc alloca assert atexit atof atoi atol bcmp bcopy bsearch bzero calloc clock close complex
div errno error execl execle execlp execv execve execvp exit fclose feof ferror fflush ffs ffsl ffsll fgetc fgets
fopen fork fpclassify fprintf fputc fputs fread free fscanf fseek ftell fwrite getc getchar getenv gets gettext i386
imaxabs index isalnum isalpha isascii isblank iscntrl isdigit isfinite isgraph islower isnormal isprint ispunct
isspace isupper isxdigit kill labs ldiv link linux llabs longjmp main malloc memchr memcmp memcpy memmove mempcpy
memset offsetof open pause perror pipe poll printf putc putchar puts qsort raise rand random read realloc remove
rename rewind rindex scanf select setjmp signal sleep snprintf sprintf srand sscanf stat std stderr stdin stdout
stpcpy strcat strchr strcmp strcpy strcspn strdup strftime strlen strncat strncmp strncpy strpbrk strrchr strspn
strstr system time toascii tolower toupper unix unreachable vfprintf vprintf vsnprintf vsprintf wait write I INFINITY
NAN NULL EOF
"""
_TAKEN = {*_KEYWORDS.split(), *_LIBRARY.split()} | {
    name + suffix for name in _MATHEMATICS.split() for suffix in ("", "f", "l", "f32", "f64")
}
_TYPE_OR_MACRO = re.compile(r".*_t|(FLT|L?DBL|DECIMAL|U?INT\w*|SIZE|PTRDIFF|SIG|WCHAR|WINT)_[A-Z0-9_]+")
_INCLUDED = ("float", "math", "stddef", "stdint")
_INCLUDABLE = re.compile(r"[\w +,.=@()\[\]-]+")


def function_name(path: Path) -> str:
    """The file's stem, changed only as far as C and C++ demand.

    >>> [function_name(Path(name)) for name in ("co2.c", "heat-loss v2.c", "2d.c", "int.c", "sin.c")]
    ['co2', 'heat_loss_v2', 'f_2d', 'f_int', 'f_sin']
    """
    letters = unicodedata.normalize("NFKD", path.stem).encode("ascii", "ignore").decode()
    name = re.sub(r"[^A-Za-z0-9]+", "_", letters).strip("_") or "f"
    if _TYPE_OR_MACRO.fullmatch(name):
        return f"f_{name}_net"
    return f"f_{name}" if name[0].isdigit() or name in _TAKEN else name


def header_path(path: Path) -> Path:
    """Its name must be one that `#include` can spell, and that hides none of the headers that the code needs."""
    if not _INCLUDABLE.fullmatch(path.stem):
        raise FileFormatError(f"cannot write {path}: C cannot include a header of that name; use letters, digits and _")
    if path.stem.lower() in _INCLUDED:
        raise FileFormatError(
            f"cannot write {path}: its header would hide <{path.stem.lower()}.h>; choose another name"
        )
    return path.with_suffix(".h")


def comment_text(text: str) -> str:
    r"""One line of ASCII that neither ends nor opens a comment, holds no trigraph, and joins no lines.

    >>> print(comment_text("a*/b /* ??/ \\\n 20 °C"))
    a* /b / * ? ?/ <U+005C>  20 <U+00B0>C
    """
    spelled = (" " if c.isspace() else c if " " < c <= "~" and c != "\\" else f"<U+{ord(c):04X}>" for c in text)
    return re.sub(r"(?<=\*)(?=/)|(?<=/)(?=\*)|(?<=\?)(?=\?)", " ", "".join(spelled))
