#include "pipeline/backend.hpp"

#include <gtest/gtest.h>

#include "tests/support/support.hpp"

namespace lacuna::pipeline {
namespace {

TEST(Backend, FindsAnNvidiaCardAmongThePciDevices) {
  const test::ScratchFolder devices;
  const auto plug_in = [&](const std::string& slot, const char* vendor, const char* kind) {
    devices.write(slot + "/vendor", vendor);
    devices.write(slot + "/class", kind);
  };
  EXPECT_FALSE(has_nvidia_card(devices / "absent"));
  plug_in("0000:00:02.0", "0x8086\n", "0x030000\n");
  plug_in("0000:01:00.1", "0x10de\n", "0x040300\n");
  EXPECT_FALSE(has_nvidia_card(devices.path()));
  plug_in("0000:01:00.0", "0x10de\n", "0x030200\n");
  EXPECT_TRUE(has_nvidia_card(devices.path()));
}

}  // namespace
}  // namespace lacuna::pipeline
