"""The figures in a kernel's descriptor, under the names of their directives.

`llvm-objdump` could print them, but it must be told the wave size that is in here before it decodes the kernel.
"""

import struct

SIZE = 64
WAVE_SIZE_32 = ".amdhsa_wavefront_size32"

_FIELDS = struct.Struct("<III32xIIIHH4x")
_WITH_ONE_REGISTER_FILE = ("gfx90a", "gfx94", "gfx95", "gfx9-4")
_USER_SGPRS = (
    *("private_segment_buffer", "dispatch_ptr", "queue_ptr", "kernarg_segment_ptr"),
    *("dispatch_id", "flat_scratch_init", "private_segment_size"),
)
_SYSTEM_SGPRS = ("workgroup_id_x", "workgroup_id_y", "workgroup_id_z", "workgroup_info")


def directives(descriptor: bytes, processor: str) -> dict[str, int]:
    lds, scratch, kernarg, resources_3, resources_1, resources_2, properties, preload = _FIELDS.unpack(descriptor)
    is_rdna, has_one_file = processor.startswith("gfx1"), processor.startswith(_WITH_ONE_REGISTER_FILE)
    is_wave_32 = is_rdna and properties >> 10 & 1
    granule = 16 if processor.startswith("gfx125") else 8 if is_wave_32 or has_one_file else 4
    found = {
        ".amdhsa_group_segment_fixed_size": lds,
        ".amdhsa_private_segment_fixed_size": scratch,
        ".amdhsa_kernarg_size": kernarg,
        ".amdhsa_user_sgpr_count": resources_2 >> 1 & 31,
        ".amdhsa_uses_dynamic_stack": properties >> 11 & 1,
        ".amdhsa_next_free_vgpr": ((resources_1 & 63) + 1) * granule,
        ".amdhsa_system_vgpr_workitem_id": resources_2 >> 11 & 3,
    }
    found |= {f".amdhsa_system_sgpr_{name}": resources_2 >> bit & 1 for bit, name in enumerate(_SYSTEM_SGPRS, 7)}
    # An assembler refuses some of these on some processors, even with a 0.
    found |= {f".amdhsa_user_sgpr_{name}": 1 for bit, name in enumerate(_USER_SGPRS) if properties >> bit & 1}
    if has_one_file:
        found[".amdhsa_accum_offset"] = ((resources_3 & 63) + 1) * 4
        found[".amdhsa_tg_split"] = resources_3 >> 16 & 1
        found[".amdhsa_user_sgpr_kernarg_preload_length"] = preload & 127
        found[".amdhsa_user_sgpr_kernarg_preload_offset"] = preload >> 7
    if is_rdna:
        found[WAVE_SIZE_32] = int(is_wave_32)
        found[".amdhsa_workgroup_processor_mode"] = resources_1 >> 29 & 1
        found[".amdhsa_memory_ordered"] = resources_1 >> 30 & 1
    return found
