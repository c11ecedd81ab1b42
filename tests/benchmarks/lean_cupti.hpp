// A stand-in for CUPTI that checks and simulates nothing, so that what is timed through it is the
// subscriber's own work. The benchmark plays the driver's part.
#pragma once

#include <cupti.h>

struct subscription {
    CUpti_CallbackFunc callback;
    void* user;
    CUpti_BuffersCallbackRequestFunc request;
    CUpti_BuffersCallbackCompleteFunc complete;
};

subscription& lean_subscription();
