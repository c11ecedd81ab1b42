// Zeros in front of each of gpuscope's sections, as an incremental link may leave them.
#pragma section(".gpsslot", read, write)
#pragma section(".gpsaddr", read, write)
#pragma section(".gpsmain", read, write)

__declspec(allocate(".gpsslot")) char before_slot[256] = {};
__declspec(allocate(".gpsaddr")) char before_address[256] = {};
__declspec(allocate(".gpsmain")) char before_start[256] = {};
