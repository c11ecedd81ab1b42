// Wine defines open as a macro, and Microsoft does not.
#include_next <io.h>
#undef open
