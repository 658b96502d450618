// What -fsanitize=thread defines, once torch's precompiled headers have been read without it.
#pragma once

#define __SANITIZE_THREAD__ 1
