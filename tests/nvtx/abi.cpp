// Our declarations against NVTX's headers.
#include <nvtx3/nvToolsExt.h>
#include <nvtx3/nvToolsExtPayload.h>

#include "../../tools/libgpuscope/nvtx/abi.hpp"
#include "../support/same_abi.hpp"

using namespace gpuscope::library::nvtx;

static_assert(callbacks_table == NVTX_ETID_CALLBACKS);
static_assert(core_module == NVTX_CB_MODULE_CORE && domain_module == NVTX_CB_MODULE_CORE2);
static_assert(push_with_attributes == NVTX_CBID_CORE_RangePushEx);
static_assert(push_narrow == NVTX_CBID_CORE_RangePushA && push_wide == NVTX_CBID_CORE_RangePushW);
static_assert(pop_range == NVTX_CBID_CORE_RangePop);
static_assert(domain_push == NVTX_CBID_CORE2_DomainRangePushEx);
static_assert(domain_pop == NVTX_CBID_CORE2_DomainRangePop);
static_assert(register_narrow == NVTX_CBID_CORE2_DomainRegisterStringA);
static_assert(register_wide == NVTX_CBID_CORE2_DomainRegisterStringW);
static_assert(create_domain_narrow == NVTX_CBID_CORE2_DomainCreateA);
static_assert(create_domain_wide == NVTX_CBID_CORE2_DomainCreateW);
static_assert(narrow_message == NVTX_MESSAGE_TYPE_ASCII &&
              wide_message == NVTX_MESSAGE_TYPE_UNICODE);
static_assert(registered_message == NVTX_MESSAGE_TYPE_REGISTERED);
static_assert(no_tracking == NVTX_NO_PUSH_POP_TRACKING);
static_assert(sizeof(callbacks) == sizeof(NvtxExportTableCallbacks));
static_assert(offsetof(callbacks, get_function_table) ==
              offsetof(NvtxExportTableCallbacks, GetModuleFunctionTable));
static_assert(sizeof(attributes) == sizeof(nvtxEventAttributes_t));
static_assert(offsetof(attributes, size) == offsetof(nvtxEventAttributes_t, size));
static_assert(offsetof(attributes, message_type) == offsetof(nvtxEventAttributes_t, messageType));
static_assert(offsetof(attributes, message) == offsetof(nvtxEventAttributes_t, message));

SAME_VALUE(start_with_attributes, NVTX_CBID_CORE_RangeStartEx);
SAME_VALUE(start_narrow, NVTX_CBID_CORE_RangeStartA);
SAME_VALUE(start_wide, NVTX_CBID_CORE_RangeStartW);
SAME_VALUE(end_range, NVTX_CBID_CORE_RangeEnd);
SAME_VALUE(domain_start, NVTX_CBID_CORE2_DomainRangeStartEx);
SAME_VALUE(domain_end, NVTX_CBID_CORE2_DomainRangeEnd);
SAME_VALUE(register_schema, NVTX3EXT_CBID_nvtxPayloadSchemaRegister);
SAME_VALUE(register_enumeration, NVTX3EXT_CBID_nvtxPayloadEnumRegister);
SAME_VALUE(payload_push, NVTX3EXT_CBID_nvtxRangePushPayload);
SAME_VALUE(payload_pop, NVTX3EXT_CBID_nvtxRangePopPayload);
SAME_VALUE(payload_start, NVTX3EXT_CBID_nvtxRangeStartPayload);
SAME_VALUE(payload_end, NVTX3EXT_CBID_nvtxRangeEndPayload);
SAME_VALUE(payload_module, NVTX_EXT_PAYLOAD_MODULEID);
SAME_VALUE(extended_payload, NVTX_PAYLOAD_TYPE_EXT);
SAME_VALUE(static_schema, NVTX_PAYLOAD_SCHEMA_TYPE_STATIC);
SAME_VALUE(dynamic_schema, NVTX_PAYLOAD_SCHEMA_TYPE_DYNAMIC);
SAME_VALUE(first_id_of_tools, NVTX_PAYLOAD_SCHEMA_ID_DYNAMIC_START);
SAME_VALUE(schema::has_name, NVTX_PAYLOAD_SCHEMA_ATTR_FIELD_NAME);
SAME_VALUE(schema::has_packing, NVTX_PAYLOAD_SCHEMA_ATTR_FIELD_ALIGNMENT);
SAME_VALUE(schema::has_id, NVTX_PAYLOAD_SCHEMA_ATTR_FIELD_SCHEMA_ID);
SAME_VALUE(enumeration::has_size, NVTX_PAYLOAD_ENUM_ATTR_FIELD_SIZE);
SAME_VALUE(enumeration::has_id, NVTX_PAYLOAD_ENUM_ATTR_FIELD_SCHEMA_ID);

SAME_VALUE(entry_type::first_integer, NVTX_PAYLOAD_ENTRY_TYPE_CHAR);
SAME_VALUE(entry_type::last_integer, NVTX_PAYLOAD_ENTRY_TYPE_UINT64);
SAME_VALUE(entry_type::size, NVTX_PAYLOAD_ENTRY_TYPE_SIZE);
SAME_VALUE(entry_type::byte, NVTX_PAYLOAD_ENTRY_TYPE_BYTE);
SAME_VALUE(entry_type::float16, NVTX_PAYLOAD_ENTRY_TYPE_FLOAT16);
SAME_VALUE(entry_type::float32, NVTX_PAYLOAD_ENTRY_TYPE_FLOAT32);
SAME_VALUE(entry_type::float64, NVTX_PAYLOAD_ENTRY_TYPE_FLOAT64);
SAME_VALUE(entry_type::category, NVTX_PAYLOAD_ENTRY_TYPE_CATEGORY);
SAME_VALUE(entry_type::colour, NVTX_PAYLOAD_ENTRY_TYPE_COLOR_ARGB);
SAME_VALUE(entry_type::scope, NVTX_PAYLOAD_ENTRY_TYPE_SCOPE_ID);
SAME_VALUE(entry_type::process32, NVTX_PAYLOAD_ENTRY_TYPE_PID_UINT32);
SAME_VALUE(entry_type::process64, NVTX_PAYLOAD_ENTRY_TYPE_PID_UINT64);
SAME_VALUE(entry_type::thread32, NVTX_PAYLOAD_ENTRY_TYPE_TID_UINT32);
SAME_VALUE(entry_type::thread64, NVTX_PAYLOAD_ENTRY_TYPE_TID_UINT64);
SAME_VALUE(entry_type::string, NVTX_PAYLOAD_ENTRY_TYPE_CSTRING);
SAME_VALUE(entry_type::utf8, NVTX_PAYLOAD_ENTRY_TYPE_CSTRING_UTF8);
SAME_VALUE(entry_type::utf16, NVTX_PAYLOAD_ENTRY_TYPE_CSTRING_UTF16);
SAME_VALUE(entry_type::utf32, NVTX_PAYLOAD_ENTRY_TYPE_CSTRING_UTF32);
SAME_VALUE(entry_type::registered_string, NVTX_PAYLOAD_ENTRY_TYPE_NVTX_REGISTERED_STRING_HANDLE);
SAME_VALUE(entry_type::described_count, NVTX_PAYLOAD_ENTRY_TYPE_INFO_ARRAY_SIZE);
SAME_VALUE(entry_flag::pointer, NVTX_PAYLOAD_ENTRY_FLAG_POINTER);
SAME_VALUE(entry_flag::array,
           NVTX_PAYLOAD_ENTRY_FLAG_IS_ARRAY | NVTX_PAYLOAD_ENTRY_FLAG_ARRAY_LENGTH_PAYLOAD_INDEX);
SAME_VALUE(entry_flag::fixed_array, NVTX_PAYLOAD_ENTRY_FLAG_ARRAY_FIXED_SIZE);
SAME_VALUE(entry_flag::terminated_array, NVTX_PAYLOAD_ENTRY_FLAG_ARRAY_ZERO_TERMINATED);
SAME_VALUE(entry_flag::message, NVTX_PAYLOAD_ENTRY_FLAG_EVENT_MESSAGE);
SAME_VALUE(entry_flag::offsets,
           NVTX_PAYLOAD_ENTRY_FLAG_OFFSET_FROM_BASE | NVTX_PAYLOAD_ENTRY_FLAG_OFFSET_FROM_HERE);

SAME_FIELD(attributes, payload_type, nvtxEventAttributes_t, payloadType);
SAME_FIELD(attributes, payload_count, nvtxEventAttributes_t, reserved0);
SAME_FIELD(attributes, payloads, nvtxEventAttributes_t, payload);

SAME_FIELD(extension, size, nvtxExtModuleInfo_t, structSize);
SAME_FIELD(extension, module, nvtxExtModuleInfo_t, moduleId);
SAME_FIELD(extension, segment_count, nvtxExtModuleInfo_t, segmentsCount);
SAME_FIELD(extension, segments, nvtxExtModuleInfo_t, segments);
SAME_FIELD(extension, details, nvtxExtModuleInfo_t, extInfo);

SAME_FIELD(extension_segment, slot_count, nvtxExtModuleSegment_t, slotCount);
SAME_FIELD(extension_segment, slots, nvtxExtModuleSegment_t, functionSlots);

SAME_FIELD(type_layout, size, nvtxPayloadEntryTypeInfo_t, size);
SAME_FIELD(type_layout, alignment, nvtxPayloadEntryTypeInfo_t, align);

SAME_FIELD(payload, schema, nvtxPayloadData_t, schemaId);
SAME_FIELD(payload, size, nvtxPayloadData_t, size);
SAME_FIELD(payload, data, nvtxPayloadData_t, payload);

SAME_FIELD(schema_entry, flags, nvtxPayloadSchemaEntry_t, flags);
SAME_FIELD(schema_entry, type, nvtxPayloadSchemaEntry_t, type);
SAME_FIELD(schema_entry, name, nvtxPayloadSchemaEntry_t, name);
SAME_FIELD(schema_entry, length, nvtxPayloadSchemaEntry_t, arrayOrUnionDetail);
SAME_FIELD(schema_entry, offset, nvtxPayloadSchemaEntry_t, offset);
SAME_VALUE(sizeof(schema_entry), sizeof(nvtxPayloadSchemaEntry_t));

SAME_FIELD(schema, fields, nvtxPayloadSchemaAttr_t, fieldMask);
SAME_FIELD(schema, name, nvtxPayloadSchemaAttr_t, name);
SAME_FIELD(schema, type, nvtxPayloadSchemaAttr_t, type);
SAME_FIELD(schema, entries, nvtxPayloadSchemaAttr_t, entries);
SAME_FIELD(schema, entry_count, nvtxPayloadSchemaAttr_t, numEntries);
SAME_FIELD(schema, packing, nvtxPayloadSchemaAttr_t, packAlign);
SAME_FIELD(schema, id, nvtxPayloadSchemaAttr_t, schemaId);

SAME_FIELD(enumeration, fields, nvtxPayloadEnumAttr_t, fieldMask);
SAME_FIELD(enumeration, size, nvtxPayloadEnumAttr_t, sizeOfEnum);
SAME_FIELD(enumeration, id, nvtxPayloadEnumAttr_t, schemaId);
