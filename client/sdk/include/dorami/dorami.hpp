#pragma once
#include "dorami/client.hpp"
#include "dorami/task.hpp"
