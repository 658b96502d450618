#include "graph/not_in_the_simulator.h"

IMPL_OP_INFERSHAPE(Scaled).InferShape(ge::SameShape);
