#version 450
// Eigenvalues and eigenvectors of any square matrix. It is balanced, reduced to Hessenberg's form, and
// then to a triangle by QR steps with two shifts. All that is a series of short steps, which a later
// dispatch can go on with, so that none runs for long. Elements are kept complex. Those of a real
// matrix stay exactly real until a pair of eigenvalues is split off.
#include "teams.glsl"

layout(constant_id = 2) const bool IS_REAL = false;
layout(constant_id = 3) const bool HAS_VECTORS = false;

layout(binding = 0) readonly buffer A { Real a[]; };
layout(binding = 1) coherent buffer Values { Real values[]; };  // NaN if they were not found
layout(binding = 2) coherent buffer Vectors { Real vectors[]; };
// The matrix h; for vectors, the z for which a z = z h, and h's own vectors; and the state.
layout(binding = 3) coherent buffer Work { Real work[]; };

layout(push_constant) uniform Push {
    uvec4 a_map;
    uint teams, side, resumes;
    uint budget, short_step, long_step;  // in iterations of an invocation's loops
};

const uint LOADING = 0u, ISOLATING_ROWS = 1u, ISOLATING_COLUMNS = 2u, BALANCING = 3u, SCALING = 4u, REDUCING = 5u;
const uint DEFLATING = 6u, CHASING = 7u, SUBSTITUTING = 8u, MULTIPLYING = 9u, NORMALIZING = 10u, DONE = 11u;

uint phase = LOADING;
uint low = 0u, end = 0u;  // the rows and columns that are being worked on
uint index = 0u, tries = 0u, mark = 0u;
Real norm = 0.0;

#define Z (side)
#define X (2u * side)
#define ROWS (HAS_VECTORS ? 3u * side : side)
#define TRANSFORMED_ROWS (HAS_VECTORS ? 2u * side : side)

uint place(uint row, uint column) { return TEAM_NUMBER * (ROWS * side + EIG_STATE) + row * side + column; }
Complex at(uint row, uint column) { return LOAD(work, place(row, column)); }
void put(uint row, uint column, Complex value) { STORE(work, place(row, column), value); }
Real size_at(uint row, uint column) { return size_of(at(row, column)); }

void enter(uint next, uint first_index) { phase = next, index = first_index, tries = mark = 0u; }

#include "balancing.glsl"
#include "schur.glsl"
#include "eigenvectors.glsl"

void load() {
    Real unfit = 0.0;
    SHARED_OUT(column, 0u, side) {
        STORE(values, TEAM_NUMBER * side + column, Complex(NO_NUMBER, NO_NUMBER));
        for (uint row = 0u; row < side; row++) {
            uint given = place_in(a_map, TEAM_NUMBER, row, column);
            Complex z = IS_REAL ? REAL(a[given]) : LOAD(a, given);
            put(row, column, z);
            if (HAS_VECTORS) put(Z + row, column, REAL(Real(uint(row == column))));
            if (!is_finite(z)) unfit = 1.0;
        }
    }
    end = side;
    enter(is_zero(team_max(unfit)) ? ISOLATING_ROWS : DONE, 0u);
}

// Returns its cost.
uint take_step() {
    if (phase >= REDUCING && phase <= CHASING) return step_to_triangle();
    if (phase == BALANCING) return balance(), short_step + EIG_TEAM_STEPS;
    if (phase == LOADING) load();
    else if (phase <= ISOLATING_COLUMNS) isolate();
    else if (phase == SCALING) scale_to_one();
    else if (HAS_VECTORS) step_to_vectors();
    return long_step;
}

#define STATE(number) work[2u * place(ROWS, 0u) + number]
#define EACH_NUMBER(DO) DO(0u, phase) DO(1u, low) DO(2u, end) DO(3u, index) DO(4u, tries) DO(5u, mark)
#define RESTORE(number, name) name = uint(STATE(number));
#define KEEP(number, name) STATE(number) = Real(name);

void main() {
    if (TEAM_NUMBER >= teams) return;
    if (resumes == 1u) {
        EACH_NUMBER(RESTORE)
        norm = STATE(6u);
    }
    for (uint spent = 0u; phase != DONE && spent < budget; sync()) spent += take_step();
    sync();
    if (LANE != 0u) return;
    EACH_NUMBER(KEEP)
    STATE(6u) = norm;
}
