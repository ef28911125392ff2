#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "core/error.hpp"
#include "ingest/text/csv_reader.hpp"
#include "ingest/text/json_reader.hpp"
#include "ingest/text/number_parser.hpp"
#include "ingest/text/time_parser.hpp"
#include "ingest/text/unicode.hpp"
#include "tests/fuzz/seed.hpp"

namespace lacuna::text {
namespace {

using namespace std::chrono_literals;
using namespace std::string_view_literals;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::ThrowsMessage;

constexpr Timestamp may_day(1083369900s);  // 2004-05-01T00:05:00Z

std::string_view field(std::string_view text) {
  return test::seed_fuzzer("fields", text);
}

std::string decoded(std::string_view bytes, const std::string& encoding = {}) {
  File input = File::from_memory("text", bytes);
  input.decode_text(encoding);
  return std::string(input.peek(most_record_bytes));
}

TEST(File, AByteOrderMarkNamesTheEncodingAndOutranksAnyOther) {
  for (const std::string_view bytes : {"\xEF\xBB\xBF\xC3\xBC"sv, "\xFF\xFE\xFC\0"sv, "\xFE\xFF\0\xFC"sv,
                                       "\xFF\xFE\0\0\xFC\0\0\0"sv, "\0\0\xFE\xFF\0\0\0\xFC"sv}) {
    EXPECT_EQ(decoded(bytes), "ü");
    EXPECT_EQ(decoded(bytes, "windows-1251"), "ü");
  }
  EXPECT_EQ(decoded(""), "");
  EXPECT_EQ(decoded("\xFF\xFE"), "");
}

// A stray byte in a title, or in a column that nobody reads, must not cost the whole file.
TEST(File, LeavesUtf8Unchecked) {
  EXPECT_EQ(decoded("caf\xE9"), "caf\xE9");
  EXPECT_EQ(decoded("\xEF\xBB\xBF.\xE9"), ".\xE9");
}

TEST(File, ReadsTheEncodingsThatIconvLists) {
  EXPECT_EQ(decoded("Ia\xBAi", "ISO-8859-16"), "Ia\u0219i");
  EXPECT_EQ(decoded("\xFC\0"sv, "UCS-2LE"), "ü");
  EXPECT_EQ(decoded("\xE6", "CP437"), "\u00B5");
}

TEST(File, DecodesACharacterThatItsWindowCutsInTwo) {
  // The window is 64 KiB, and the mark and these letters leave room in it for half of a surrogate pair.
  constexpr std::size_t letters = 32'766;
  std::string bytes = "\xFE\xFF";
  for (std::size_t letter = 0; letter < letters; ++letter) bytes += "\0x"sv;
  EXPECT_EQ(decoded(bytes + "\xD8\x3C\xDF\x10"), std::string(letters, 'x') + "\U0001F310");
}

TEST(Unicode, TellsUtf8FromOtherBytes) {
  for (const char* text : {"", "ams", "Zürich", "\uFFFD", "\U0010FFFF"}) EXPECT_TRUE(is_utf8(text)) << text;
  for (const char* text : {"Z\xFCrich", "Z\xC3", "\xC0\xAF", "\xED\xA0\x80", "\xF4\x90\x80\x80"}) {
    EXPECT_FALSE(is_utf8(text)) << quote(text);
  }
}

TEST(Unicode, FoldsCaseSpellingAndInvisibleCharacters) {
  for (const char* name : {"ZÜRICH", "Zu\u0308rich", "\uFF3Aü\u200Brich"})
    EXPECT_EQ(fold_case(name), "zürich");
}

TEST(CsvReader, SplitsAlikeWhereverItsWindowEnds) {
  // The window is 64 KiB, so the padding moves its end through every byte of the records.
  const std::string records = "a, \"b\"\"c\" ,\"d\r\ne\"\r\n\r\n,,\rf ,,\"\"";
  for (std::size_t shift = 0; shift <= records.size(); ++shift) {
    const std::string text = std::string(65535 - shift, 'x') + "\n" + records;
    File input = File::from_memory("text", text);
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
    File input = File::from_memory("text", text);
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

TEST(TimeParser, ReadsUnusualMonthsAndClocks) {
  const Timestamp september = may_day + 123 * 24h;
  for (const char* text : {"1 Sept 2004 00:05", "01SEP2004 0:05 AM", "1. September 2004, 00:05:00,0",
                           "2004-Sep-01_000500", "2004.9.1 00-05-00 utc", "Aug 31 2004 12:05PM -1200"}) {
    EXPECT_EQ(TimeParser().parse(field(text)), september) << text;
  }
  // This is November in Finnish, and begins as March does in English.
  EXPECT_THROW(TimeParser().parse("1. marraskuuta 2004"), Error);
}

TEST(TimeParser, GivesEachTextItsOwnTimeHoweverManyItHasSeen) {
  TimeParser parser;
  for (Timestamp time = may_day; time < may_day + 140'000s; time += 1s) {
    ASSERT_EQ(parser.parse(format_time(time)), time);
    ASSERT_EQ(parser.parse("2004-05-01 00:05"), may_day);
  }
}

TEST(TimeParser, KeepsEachFractionOfOneSecond) {
  TimeParser parser;
  EXPECT_EQ(parser.parse("2004-05-01T02:05:00.25+02:00"), may_day + 250ms);
  EXPECT_EQ(parser.parse("2004-05-01T02:05:00.0079+02:00"), may_day + 7ms);
  EXPECT_EQ(parser.parse("2004-05-01T02:05:00.0079+01:00"), may_day + 1h + 7ms);
  EXPECT_EQ(parser.parse("1.5.2004 0:05:00,5"), may_day + 500ms);
  EXPECT_EQ(parser.parse("1.5.2004 0:05:00.75"), may_day + 750ms);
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
