#pragma once

#include "opdev/platform.h"
