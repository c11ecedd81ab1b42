// Prints what CUPTI tells gpuscope's callbacks, as commands that cuda_program replays.
#pragma once

/// Takes gpuscope's place as CUPTI's subscriber. False if that fails.
bool start_callback_log();

/// These do nothing unless the log has started.
void log_command(const char* verb, const char* scope = nullptr);
void log_pause();
void log_resume();
void log_records();
