gpuscope_add_suite(telemetry.hardware LABELS gpu RUN_SERIAL ON)
