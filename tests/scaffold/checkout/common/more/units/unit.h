#pragma once

constexpr int kUnit = 100;
