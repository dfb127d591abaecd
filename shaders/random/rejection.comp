#version 450
// One float64 value for each parameter, by laws that draw until they accept. A count is a whole number.
#define DOUBLES
#include "grid.glsl"
#include "kernels_codes.glsl"
#include "stream.glsl"

layout(local_size_x_id = 0) in;
layout(constant_id = 0) const uint WORKGROUP = 16;
layout(constant_id = 1) const uint LAW = LAW_LOG_GAMMA;

layout(binding = 0) readonly buffer State { uvec4 present_state[]; };
layout(binding = 1) readonly buffer First { double firsts[]; };
layout(binding = 2) readonly buffer Second { double seconds[]; };
layout(binding = 3) writeonly buffer Result { double result[]; };
layout(binding = 4) writeonly buffer Next { uvec4 next_state[]; };

layout(push_constant) uniform Push {
    uint count, first_step, second_step;  // a step of 0 repeats one parameter
};

const uint MOST_ATTEMPTS = 64u;  // two of three succeed, so only NaN comes this far
const double SMALL_MEAN = 10.0;

// Of Marsaglia and Tsang. The logarithm stays finite where a small shape's value would underflow.
double log_gamma_variate(double shape) {
    double middle = shape + (shape < 1.0 ? 2.0lf / 3.0lf : -1.0lf / 3.0lf), unused, found = DOUBLE_NAN;
    double spread = moderate_quotient(1.0lf / 3.0lf, square_root(middle));
    for (uint attempt = 0u; attempt < MOST_ATTEMPTS; attempt++) {
        double normal = normal_pair(random_words(2u * attempt), unused), root = 1.0 + spread * normal;
        uvec4 words = random_words(2u * attempt + 1u);
        // They take turns in one copy of the logarithm's code. An array would leave the registers.
        double a = root, b = 1.0 - fraction_of(words.xy), c = 1.0 - fraction_of(words.zw), d = middle;
        [[dont_unroll]] for (uint i = 0u; i < 4u; i++) {
            double next = logarithm(a);
            a = b, b = c, c = d, d = next;
        }
        double log_root = a, log_test = b, log_boost = c, log_middle = d;
        found = log_middle + 3.0 * log_root + (shape < 1.0 ? quotient(log_boost - 1e-300lf, shape) : 0.0);
        if (log_test < 0.5 * normal * normal + middle * (1.0 - root * root * root + 3.0 * log_root)) break;
    }
    return found;
}

// Of `k` events, where `mean` are expected. Stirling's series needs a k that is not small.
double log_poisson_chance(double k, double mean) {
    double above = 1.0, below = 1.0;
    for (; k < SMALL_MEAN; below *= mean) above *= k += 1.0;
    double inverse = moderate_quotient(1.0, k), square = inverse * inverse;
    double series = inverse * (1.0lf / 12.0lf - square * (1.0lf / 360.0lf - square * (1.0lf / 1260.0lf)));
    double rest = logarithm(moderate_quotient(above, below * square_root(6.283185307179586lf * k)));
    return k * log_of_one_plus((mean - k) * inverse, 0) + (k - mean) + rest - series;
}

// A binomial chance is a ratio of Poisson's: those of the hits and the misses, over that of the trials.
double log_chance(double k, double mean, double trials) {
    double total = 0.0;
    [[dont_unroll]] for (uint i = 0u; i < (LAW == LAW_BINOMIAL ? 3u : 1u); i++) {
        double count = i == 0u ? k : i == 1u ? trials - k : trials;
        total += negated_where(i == 2u, log_poisson_chance(count, i == 0u ? mean : i == 1u ? trials - mean : trials));
    }
    return total;
}

// Hormann's transformed rejection, PTRS or BTRS. `top` is the density's height over the hat.
double large_count(double mean, double trials, double p) {
    bool is_binomial = LAW == LAW_BINOMIAL;
    double spread = square_root(mean * (1.0 - p)), k = 0.0;
    double b = (is_binomial ? 1.15lf : 0.931lf) + 2.53lf * spread;
    double a = is_binomial ? -0.0873lf + 0.0248lf * b + 0.01lf * p : -0.059lf + 0.02483lf * b;
    double top = is_binomial ? (2.83lf + moderate_quotient(5.1lf, b)) * spread : 1.1239lf + moderate_quotient(1.1328lf, b - 3.4lf);
    double log_peak = is_binomial ? log_chance(floored(mean + p), mean, trials) : 0.0;
    for (uint attempt = 0u; attempt < MOST_ATTEMPTS; attempt++) {
        uvec4 words = random_words(attempt);
        double u = fraction_of(words.xy) - 0.5, steepness = moderate_quotient(1.0, 0.5 - magnitude(u));
        k = floored((2.0 * a * steepness + b) * u + mean + (is_binomial ? 0.5lf : 0.43lf));
        if (!(k >= 0.0) || is_binomial && k > trials) continue;
        double height = moderate_quotient((1.0 - fraction_of(words.zw)) * top, a * steepness * steepness + b);
        if (logarithm(height) + log_peak <= log_chance(k, mean, trials)) break;
    }
    return k;
}

// Takes each count's chance from a uniform value, until none is left.
double small_count(double mean, double trials, double p) {
    bool is_binomial = LAW == LAW_BINOMIAL;
    double chance = exponential(is_binomial ? trials * log_of_one_plus(-p, 0) : -mean);
    double left = fraction_of(random_words(0u).xy) - chance, k = 0.0;
    for (; left >= 0.0 && k < (is_binomial ? min(trials, 64.0) : 64.0); left -= chance) {
        chance *= moderate_quotient(is_binomial ? (trials - k) * p : mean, (k + 1.0) * (1.0 - p));
        k += 1.0;
    }
    return k;
}

double drawn(double first, double second) {
    if (LAW == LAW_LOG_GAMMA) return log_gamma_variate(first);
    double p = LAW == LAW_BINOMIAL ? min(second, 1.0 - second) : 0.0, mean = LAW == LAW_BINOMIAL ? first * p : first, k;
    if (mean >= SMALL_MEAN) k = large_count(mean, first, p);
    else k = small_count(mean, first, p);
    return LAW == LAW_BINOMIAL && second > 0.5 ? first - k : k;
}

void main() {
    uvec4 following = start_draw(present_state[0]);
    vector = flat_invocation();
    if (vector == 0u) next_state[0] = following;
    if (vector < count) result[vector] = drawn(firsts[vector * first_step], seconds[vector * second_step]);
}
