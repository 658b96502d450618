// The part of CANN's ACL that operators and their examples use, with the vendor's names and values.
#pragma once

#include "acl/acl_base.h"
#include "acl/acl_rt.h"
