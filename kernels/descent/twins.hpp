// The way out of the local minima of a CP fit that has no rank to spare.
//
// Descent can leave two components, *twins*, doing the work of one, while another that the data holds is
// missing. Little or no slope leads out, however the steps are scaled. The cosine of two components is the
// product of their columns' cosines in the three modes. That of twins is far from zero: positive if they
// share the work, and negative if one undoes a part of the other.
#pragma once

#include <memory>
#include <optional>

#include "kernels/descent/tucker.hpp"

namespace lacuna::kernels::descent {

// The weaker of each two twins loses, in every mode, its projection on the stronger. What it keeps is what
// the missing component had drawn it to. Empty if there are no twins.
std::optional<Factors> part_twins(Factors factors);

// Parts the twins of a fit that has stalled. Components can also be alike because the data's are, so this is
// a trial: the stalled factors stay the answer until the fit has beaten them, and if it has not within a few
// epochs it goes back to them for good. New factors or options end a trial in the same way, and allow
// another.
std::unique_ptr<Engine> with_twins_parted(std::unique_ptr<TuckerEngine> engine);

}  // namespace lacuna::kernels::descent
