#pragma once

#include "comm_ops_host/register_templates.h"
