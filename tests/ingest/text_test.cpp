#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "core/error.hpp"
#include "ingest/text/csv_reader.hpp"
#include "ingest/text/json_reader.hpp"
#include "ingest/text/number_parser.hpp"
#include "ingest/text/time_parser.hpp"
#include "tests/fuzz/seed.hpp"

namespace lacuna::text {
namespace {

using namespace std::chrono_literals;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::ThrowsMessage;

constexpr Timestamp may_day(1083369900s);  // 2004-05-01T00:05:00Z

std::string_view field(std::string_view text) {
  return test::seed_fuzzer("fields", text);
}

TEST(CsvReader, SplitsAlikeWhereverItsWindowEnds) {
  // The window is 64 KiB, so the padding moves its end through every byte of the records.
  const std::string records = "a, \"b\"\"c\" ,\"d\r\ne\"\r\n\r\n,,\rf ,,\"\"";
  for (std::size_t shift = 0; shift <= records.size(); ++shift) {
    const std::string text = std::string(65535 - shift, 'x') + "\n" + records;
    Input input = Input::from_memory("text", text);
    CsvReader reader(input, ',');
    ASSERT_TRUE(reader.next() && reader.next());
    EXPECT_THAT(reader.fields(), ElementsAre("a", "b\"c", "d\r\ne"));
    ASSERT_TRUE(reader.next());
    EXPECT_THAT(reader.fields(), ElementsAre("f", "", ""));
    EXPECT_EQ(reader.line(), 6U);
    EXPECT_FALSE(reader.next());
  }
}

TEST(JsonReader, KeepsEveryDigitWhereverItsWindowEnds) {
  const std::string object =
      R"({"n":1083369900123456789012,"s":"\u00e9\"","x":{"y":[1]},"z":null,"f":-1.50e3})";
  for (std::size_t shift = 0; shift <= object.size(); ++shift) {
    const std::string text = R"({"pad":")" + std::string(65525 - shift, 'x') + "\"}\n" + object;
    Input input = Input::from_memory("text", text);
    JsonReader reader(input);
    ASSERT_TRUE(reader.next() && reader.next());
    EXPECT_THAT(reader.keys(), ElementsAre("n", "s", "x", "z", "f"));
    EXPECT_THAT(reader.fields(), ElementsAre("1083369900123456789012", "é\"", "{...}", "", "-1.50e3"));
    EXPECT_EQ(reader.line(), 2U);
    EXPECT_FALSE(reader.next());
  }
}

TEST(NumberParser, ReadsEverySpellingOfOneNumber) {
  for (const DecimalMark usual : {DecimalMark::point, DecimalMark::comma}) {
    for (const char* text : {"1234.5", "1234,5", "1,234.5", "1.234,5", "1 234,5", "1\u00A0234,5", "1'234.5",
                             "+1234.5", "1.2345e3", "1,2345E+03"}) {
      EXPECT_EQ(NumberParser(std::nullopt, usual).parse(field(text)), 1234.5) << text;
    }
  }
}

TEST(NumberParser, RefusesWhatIsNoFiniteNumber) {
  for (const char* text :
       {"", "nan", "inf", "1e999", "0x10", "1,23,4", "1.2.3", "12 34", "5 kbps", "(5)", "5-", ",", "+-1"}) {
    EXPECT_EQ(NumberParser(std::nullopt, DecimalMark::point).parse(field(text)), std::nullopt) << text;
  }
}

TEST(NumberParser, NeverGuessesBetweenDecimalsAndThousands) {
  NumberParser parser(std::nullopt, DecimalMark::point);
  EXPECT_THAT([&] { parser.parse("1,234"); }, ThrowsMessage<Error>(HasSubstr("--decimal")));
  parser.learn("0.5");
  EXPECT_EQ(parser.parse("1,234"), 1234);
  EXPECT_THAT([&] { parser.parse("1,5"); }, ThrowsMessage<Error>(HasSubstr("decimal point of the other")));
}

TEST(TimeParser, ReadsEverySpellingOfOneInstant) {
  for (const char* text :
       {"2004-05-01T02:05:00+02:00", "2004/05/01 00:05", "2004-5-1 0:05:00", "2004-05-01-00-05",
        "2004-05-01-0005", "200405010005", "20040501000500", "1.5.2004 0:05", "1 May 2004 00:05",
        "May 1, 2004 12:05 am", "30-Apr-2004 7:05:00 PM -05:00", "1083369900,0", "1083369900000000",
        "1083369900000000000"}) {
    EXPECT_EQ(TimeParser().parse(field(text)), may_day) << text;
  }
  EXPECT_EQ(time_in_file_name("2020-01-01/as11537-TM-2004-05-01-0005.xml.gz"), may_day);
  EXPECT_EQ(time_in_file_name("2020-01-01/matrix7.xml"), std::nullopt);
}

TEST(TimeParser, NeverGuessesBetweenDayAndMonth) {
  TimeParser parser;
  EXPECT_THAT([&] { parser.parse("05/01/2004 00:05"); }, ThrowsMessage<Error>(HasSubstr("--date-order")));
  EXPECT_EQ(parser.parse("04/30/2004 00:05"), may_day - 24h);
  EXPECT_EQ(parser.parse("05/01/2004 00:05"), may_day);
  EXPECT_THAT([&] { parser.parse("13/05/2004"); }, ThrowsMessage<Error>(HasSubstr("unlike the other times")));
  EXPECT_EQ(TimeParser(DateOrder::day_first).parse("01/05/2004 00:05"), may_day);
}

TEST(TimeParser, RefusesWhatIsNoInstant) {
  for (const char* text : {"", "Total", "1/5/04", "2004-02-30", "2004-05-01 00:05 CET", "38108.0035", "00:05",
                           "2004-05-01 13:00 PM"}) {
    EXPECT_THROW(TimeParser().parse(field(text)), Error) << text;
  }
}

TEST(Quote, IsShortAndHarmlessOnATerminal) {
  EXPECT_EQ(quote(field("é\x1b[2J\n")), R"("é\x1b[2J\x0a")");
  EXPECT_EQ(quote(field("\xE9")), R"("\xe9")");
  EXPECT_EQ(quote(std::string(59, 'x') + "éé"), '"' + std::string(59, 'x') + "...\"");
}

}  // namespace
}  // namespace lacuna::text
