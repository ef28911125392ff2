// Block SGD on the GPU.
#include "kernels/cuda/sgd.hpp"
#include "kernels/descent/engines.hpp"

namespace lacuna::kernels::cuda {
namespace {

class BlockSgd final : public Sgd {
 public:
  using Sgd::Sgd;

 private:
  void set_entries(const descent::BlockGrid& grid) override {
    shape_ = grid.shape;
    slots_ = {};  // before the next ones take their memory
    slots_ = Buffer<descent::Slot>(device(), grid.slots);
    starts_ = Buffer<std::size_t>(device(), grid.starts);
  }

  void update(const sgd::Matrix& matrix, float huber) override {
    sgd::run_stages(device(), matrix, shape_, slots_.data(), starts_.data(), huber);
  }

  descent::GridShape shape_;
  Buffer<descent::Slot> slots_;
  Buffer<std::size_t> starts_;
};

}  // namespace

std::unique_ptr<descent::SgdEngine> make_block_sgd(std::size_t rank) {
  return std::make_unique<BlockSgd>(rank);
}

}  // namespace lacuna::kernels::cuda
