#include "core/background_thread.hpp"

#include <boost/asio/post.hpp>
#include <boost/asio/thread_pool.hpp>

namespace lacuna {

struct BackgroundThread::Pool {
  ~Pool() { threads.join(); }

  boost::asio::thread_pool threads{1};
};

void BackgroundThread::post(std::function<void()> task) {
  if (!pool_) pool_ = std::make_shared<Pool>();
  boost::asio::post(pool_->threads, std::move(task));
}

}  // namespace lacuna
