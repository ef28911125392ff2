// The way out of the local minima of a CP fit that has no rank to spare.
//
// Descent can leave two *collinear* components doing the work of one, while another that the data holds is
// missing. Little or no slope leads out, however the steps are scaled. The cosine of two components is the
// product of their columns' cosines in the three modes. That of a collinear pair is far from zero: positive
// if they share the work, and negative if one undoes a part of the other.
#pragma once

#include <memory>
#include <optional>

#include "kernels/descent/tucker.hpp"

namespace lacuna::kernels::descent {

// The weaker of each collinear pair loses, in every mode, its projection on the stronger. What it keeps is
// what the missing component had drawn it to. Empty if there is no such pair.
std::optional<Factors> separate_collinear(Factors factors);

// Separates the collinear components of a fit that has stalled. Components can also be alike because the
// data's are, so this is a trial: the stalled factors stay the answer until the fit has beaten them, and if
// it has not within a few epochs it goes back to them for good. New factors or options end a trial in the
// same way, and allow another.
std::unique_ptr<Engine> with_collinear_separated(std::unique_ptr<TuckerEngine> engine);

}  // namespace lacuna::kernels::descent
