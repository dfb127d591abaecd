// What cooperative matrices multiply: float16 or BFLOAT16 into float32, or int8 into int32.
#extension GL_KHR_cooperative_matrix : require
#extension GL_KHR_memory_scope_semantics : require
#extension GL_KHR_shader_subgroup_basic : require
#extension GL_EXT_shader_explicit_arithmetic_types : require
#extension GL_EXT_shader_8bit_storage : require
#extension GL_EXT_shader_16bit_storage : require

#define NARROW_STORES
#ifdef BFLOAT16
#extension GL_EXT_bfloat16 : require
#define Element bfloat16_t
#define Sum float
#elif FLOATS
#define Element float16_t
#define Sum float
#else
#define Element int8_t
#define Sum int
#endif
