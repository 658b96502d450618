// Shared headers include this, but aclnn operators call nothing from it: it launches kernels by
// hand.
#pragma once
