"""The numbers of the SPIR-V specification that reflection needs."""

from enum import IntEnum

MAGIC = 0x07230203
GL_COMPUTE = 5
COOPERATIVE_MATRIX_CAPABILITY = 6022


class Op(IntEnum):
    UNDEF = 1
    NAME = 5
    MEMBER_NAME = 6
    STRING = 7
    EXT_INST_IMPORT = 11
    EXT_INST = 12
    ENTRY_POINT = 15
    EXECUTION_MODE = 16
    CAPABILITY = 17
    TYPE_VOID = 19
    TYPE_BOOL = 20
    TYPE_INT = 21
    TYPE_FLOAT = 22
    TYPE_VECTOR = 23
    TYPE_MATRIX = 24
    TYPE_IMAGE = 25
    TYPE_SAMPLER = 26
    TYPE_SAMPLED_IMAGE = 27
    TYPE_ARRAY = 28
    TYPE_RUNTIME_ARRAY = 29
    TYPE_STRUCT = 30
    TYPE_POINTER = 32
    TYPE_FUNCTION = 33
    CONSTANT_TRUE = 41
    CONSTANT_FALSE = 42
    CONSTANT = 43
    CONSTANT_COMPOSITE = 44
    CONSTANT_NULL = 46
    SPEC_CONSTANT_TRUE = 48
    SPEC_CONSTANT_FALSE = 49
    SPEC_CONSTANT = 50
    SPEC_CONSTANT_COMPOSITE = 51
    SPEC_CONSTANT_OP = 52
    FUNCTION = 54
    FUNCTION_PARAMETER = 55
    FUNCTION_END = 56
    FUNCTION_CALL = 57
    VARIABLE = 59
    LOAD = 61
    STORE = 62
    COPY_MEMORY = 63
    ACCESS_CHAIN = 65
    IN_BOUNDS_ACCESS_CHAIN = 66
    PTR_ACCESS_CHAIN = 67
    DECORATE = 71
    MEMBER_DECORATE = 72
    VECTOR_EXTRACT_DYNAMIC = 77
    VECTOR_SHUFFLE = 79
    COMPOSITE_CONSTRUCT = 80
    COMPOSITE_EXTRACT = 81
    COMPOSITE_INSERT = 82
    COPY_OBJECT = 83
    U_CONVERT = 113
    S_CONVERT = 114
    BITCAST = 124
    S_NEGATE = 126
    I_ADD = 128
    I_SUB = 130
    I_MUL = 132
    U_DIV = 134
    S_DIV = 135
    U_MOD = 137
    S_MOD = 139
    VECTOR_TIMES_MATRIX = 144
    MATRIX_TIMES_VECTOR = 145
    LOGICAL_EQUAL = 164
    LOGICAL_NOT_EQUAL = 165
    LOGICAL_OR = 166
    LOGICAL_AND = 167
    LOGICAL_NOT = 168
    SELECT = 169
    I_EQUAL = 170
    I_NOT_EQUAL = 171
    U_GREATER_THAN = 172
    S_GREATER_THAN = 173
    U_GREATER_THAN_EQUAL = 174
    S_GREATER_THAN_EQUAL = 175
    U_LESS_THAN = 176
    S_LESS_THAN = 177
    U_LESS_THAN_EQUAL = 178
    S_LESS_THAN_EQUAL = 179
    SHIFT_RIGHT_LOGICAL = 194
    SHIFT_RIGHT_ARITHMETIC = 195
    SHIFT_LEFT_LOGICAL = 196
    BITWISE_OR = 197
    BITWISE_XOR = 198
    BITWISE_AND = 199
    NOT = 200
    ATOMIC_LOAD = 227
    PHI = 245
    LOOP_MERGE = 246
    LABEL = 248
    BRANCH = 249
    BRANCH_CONDITIONAL = 250
    SWITCH = 251
    RETURN = 253
    RETURN_VALUE = 254
    EXECUTION_MODE_ID = 331
    COPY_LOGICAL = 400
    TYPE_COOPERATIVE_MATRIX = 4456
    TYPE_RAY_QUERY = 4472
    TYPE_ACCELERATION_STRUCTURE = 5341


TYPES = frozenset(op.value for op in Op if op.name.startswith("TYPE_"))
ATOMICS = frozenset([*range(227, 243), 5614, 5615, 6035])
# Conversions, arithmetic, comparisons and bit operations, where each component depends on its own only.
COMPONENTWISE = frozenset([*range(109, 117), 124, *range(126, 143), *range(156, 206)])
# Subgroup operations whose second operand is a literal and not an id.
GROUP_REDUCTIONS = frozenset([342, *range(349, 365)])
# Lines, merges, barriers and lifetimes: they use no value that would otherwise be dead.
INERT = frozenset([0, 8, 224, 225, 246, 247, 255, 256, 257, 317])
# GLSL.std.450's determinant to frexp, packing, and geometry mix their components.
GLSL_MIXING = frozenset([33, 34, 35, 36, 51, 52, *range(54, 73)])
GLSL_U_MIN, GLSL_U_MAX = 38, 41


class Decoration(IntEnum):
    SPEC_ID = 1
    BLOCK = 2
    BUFFER_BLOCK = 3
    ROW_MAJOR = 4
    ARRAY_STRIDE = 6
    MATRIX_STRIDE = 7
    BUILT_IN = 11
    BINDING = 33
    DESCRIPTOR_SET = 34
    OFFSET = 35


class Storage(IntEnum):
    UNIFORM_CONSTANT = 0
    INPUT = 1
    UNIFORM = 2
    WORKGROUP = 4
    PRIVATE = 6
    FUNCTION = 7
    PUSH_CONSTANT = 9
    STORAGE_BUFFER = 12


class BuiltIn(IntEnum):
    NUM_WORKGROUPS = 24
    WORKGROUP_SIZE = 25
    WORKGROUP_ID = 26
    LOCAL_INVOCATION_ID = 27
    GLOBAL_INVOCATION_ID = 28
    LOCAL_INVOCATION_INDEX = 29
    NUM_SUBGROUPS = 38
    SUBGROUP_ID = 40


class Mode(IntEnum):
    LOCAL_SIZE = 17
    LOCAL_SIZE_ID = 38
    DENORM_PRESERVE = 4459
    DENORM_FLUSH_TO_ZERO = 4460
    ROUNDING_MODE_RTZ = 4463
