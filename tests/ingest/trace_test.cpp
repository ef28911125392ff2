#include <fcntl.h>
#include <fmt/core.h>
#include <gmock/gmock.h>
#include <gtest/gtest.h>
#include <unistd.h>
#include <zlib.h>
#include <zstd.h>

#include <algorithm>
#include <random>

#include "core/csv.hpp"
#include "core/error.hpp"
#include "ingest/source.hpp"
#include "ingest/text/file.hpp"
#include "tests/fuzz/seed.hpp"
#include "tests/support/support.hpp"

namespace lacuna::ingest {
namespace {

using namespace std::chrono_literals;
using testing::AllOf;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::StartsWith;

constexpr std::string_view header = "time,origin,destination,value\n";
constexpr std::string_view clean_rows =
    "2004-05-01T00:00:00Z,a,a,0\n2004-05-01T00:00:00Z,a,ü,1234.5\n2004-05-01T00:00:00Z,ü,a,2.125\n"
    "2004-05-01T00:05:00Z,a,ü,3\n2004-05-01T00:05:00Z,ü,ü,4\n";
constexpr std::string_view clean_bins = "5m | 00:00 a>a=0 a>ü=1234.5 ü>a=2.125 | 00:05 a>ü=3 ü>ü=4";
constexpr Timestamp may_day(1083369600s);

std::string with_header(std::string_view rows) {
  return std::string(header).append(rows);
}

std::string replaced(std::string text, std::string_view from, std::string_view to) {
  for (std::size_t at = 0; (at = text.find(from, at)) != std::string::npos; at += to.size()) {
    text.replace(at, from.size(), to);
  }
  return text;
}

std::string repeated(std::string_view text, std::size_t count) {
  std::string all;
  while (count-- > 0) all += text;
  return all;
}

std::string zstd(std::string_view text) {
  std::string packed(ZSTD_compressBound(text.size()), '\0');
  packed.resize(ZSTD_compress(packed.data(), packed.size(), text.data(), text.size(), 1));
  return packed;
}

std::string utf16(std::string_view utf8, bool big_endian) {
  std::string text;
  for (const char letter : replaced(std::string(utf8), "ü", "\xFC")) {
    text += big_endian ? std::string{'\0', letter} : std::string{letter, '\0'};
  }
  return text;
}

std::string totem(std::string_view info, std::string_view matrix) {
  return fmt::format(
      "<?xml version=\"1.0\"?>\n<TrafficMatrixFile>\n<info>{}</info>\n<IntraTM>\n{}</IntraTM>"
      "</TrafficMatrixFile>\n",
      info, matrix);
}

class Trace : public testing::Test {
 protected:
  // The step and each bin's cells, or the error without the folder's name.
  std::string read_paths(const std::vector<std::string>& paths, SourceOptions options = {}) {
    options.on_warning = [&](const std::string& warning) { warnings.push_back(without_folder(warning)); };
    try {
      const auto source = open_source(paths, options);
      std::string text = format_duration(source->grid().width);
      while (const auto bin = source->next()) {
        text += " | " + replaced(format_time(source->grid().start_of(bin->index)).substr(11), ":00Z", "");
        for (const Matrix& matrix : bin->matrices) {
          if (matrix.measure != Measure::value) text += fmt::format(" {}:", name_of(matrix.measure));
          for (const Cell& cell : matrix.cells) {
            text += fmt::format(" {}>{}={}", name_of(bin->nodes, cell.pair.origin),
                                name_of(bin->nodes, cell.pair.destination), cell.value);
            if (cell.quantum > 0) text += fmt::format("/{:.6g}", 1 / cell.quantum);
          }
        }
      }
      EXPECT_EQ(source->progress(), 1);
      return text;
    } catch (const Error& error) {
      return without_folder(error.what());
    }
  }

  std::string read(std::string_view content, const TraceOptions& options = {},
                   std::optional<Duration> bin = {}) {
    return read_paths({folder.write("t", test::seed_fuzzer("source", content))},
                      {.bin = bin, .trace = options});
  }

  std::string gzip(std::string_view text) const {
    gzFile file = gzopen((folder / ".gz").c_str(), "wb");
    gzwrite(file, text.data(), text.size());
    gzclose(file);
    return test::read_file(folder / ".gz");
  }

  std::string without_folder(const std::string& text) const {
    return replaced(text, (folder / "").string(), "");
  }

  test::ScratchFolder folder;
  std::vector<std::string> warnings;
  const std::string clean = with_header(clean_rows);
};

TEST_F(Trace, EveryDialectOfTheLongFormGivesTheSameBins) {
  const std::string semicolons = replaced(replaced(clean, ",", ";"), ".", ",");
  for (const std::string& text : {
           clean,
           std::string(clean_rows),
           replaced(clean, "\n", "\r\n"),
           replaced(clean, "\n", "\r"),
           replaced(clean, "\n", ",\n,,,\n\n"),
           replaced(clean, ",", "\t"),
           replaced(clean, ",", " , "),
           replaced(clean, ",", "  "),
           semicolons,
           replaced(semicolons, "1234,5", "1.234,5"),
           "sep=;\n" + semicolons,
           replaced(clean, "1234.5", "\"1,234.5\""),
           "\"Traffic\" report, May; 2004\n\n# Exported: 2004-06-01\n" + clean + "# the end\n",
           clean + with_header(""),
           "\xEF\xBB\xBF" + clean,
           "\xFF\xFE" + utf16(clean, false),
           "\xFE\xFF" + utf16(clean, true),
           replaced(clean, "T00:", " 00:"),
           replaced(replaced(clean, "T00:00:00Z", "T05:30:00+05:30"), "2004-05-01T00:05:00Z",
                    "1083369900000"),
           "Timestamp (UTC),Src_Node,DST,Rate [kbit/s]\n" + std::string(clean_rows),
           "Date,Time,From,To,kbps,note\n" +
               replaced(replaced(std::string(clean_rows), "T", ","), "\n", ",x\n"),
           std::string(
               "value,dst,ts,src\n4,ü,1083369900,ü\n0,a,1083369600,a\n3,ü,1083369900,a\n,a,1083369900,a\n"
               "2.125,a,1083369600,ü\n1234.5,ü,1083369600,a"),
       }) {
    EXPECT_EQ(read(text), clean_bins) << text;
  }
  EXPECT_THAT(warnings, testing::IsEmpty());
}

TEST_F(Trace, WideFormsGiveTheSameBins) {
  const std::string rows = "2004-05-01-00-00,0,1234.5,2.125,\n2004-05-01-00-05,,3,,4\n";
  for (const char* separator : {"->", " -> ", "→", "_", "-", "|", " to "}) {
    EXPECT_EQ(read(replaced("time,a@a,a@ü,ü@a,ü@ü\n", "@", separator) + rows), clean_bins) << separator;
  }
  EXPECT_EQ(read(",a~a,a~ü,ü~a,ü~ü\n" + rows, {.pair_separator = "~"}), clean_bins);
  EXPECT_EQ(read("C1,C2,C3,C4,C5\n" + rows, {.nodes = {"a", "ü"}}), clean_bins);
  EXPECT_EQ(read(rows, {.nodes = {"a", "ü"}}), clean_bins);
  EXPECT_EQ(read(rows), replaced(replaced(std::string(clean_bins), "a", "1"), "ü", "2"));
  EXPECT_THAT(read(rows, {.nodes = {"a"}}), HasSubstr("has 2 nodes, but --nodes names 1"));

  const std::string timeless = "0,1234.5,2.125,\n,3,,4\n";
  EXPECT_EQ(read(timeless, {.nodes = {"a", "ü"}, .start = may_day}, 5min), clean_bins);
  EXPECT_EQ(read_paths({folder.write("one", "1,2,,\n,,,\n"), folder.write("two", "3,4,,\n")},
                       {.bin = 1h, .trace = {.start = may_day}}),
            "1h | 00:00 1>1=1 1>2=2 | 01:00 | 02:00 1>1=3 1>2=4");
  EXPECT_THAT(read("1,2,3,4,5,6,7,8,9\n"), HasSubstr("--start"));
  EXPECT_THAT(read("1.5,2,3,4\n2.5,2,3,4\n"), HasSubstr("--start"));
  EXPECT_THAT(warnings, testing::IsEmpty());

  EXPECT_EQ(read("time,a->b,Total\n2004-05-01,1,1\n"), "5m | 00:00 a>b=1");
  EXPECT_THAT(warnings, ElementsAre(HasSubstr("\"Total\"")));
  EXPECT_THAT(read("time,a-b,b-a,a-b-c\n"), HasSubstr("\"a-b-c\" does not split"));
}

TEST_F(Trace, JsonGivesTheSameBins) {
  const std::string lines = R"({"time":"2004-05-01T00:00:00Z","origin":"a","destination":"a","value":0}
{"value":1234.5,"time":1083369600,"SRC":"a","dst":"\u00fc","tags":{"value":[7]}}
{"time":1083369600000,"origin":"ü","destination":"a","value":"2.125"}
{"time":1083369900,"origin":"ü","destination":"a","value":null}
{"time":1083369900,"a->ü":3,"ü->ü":4})";
  EXPECT_EQ(read(lines), clean_bins);
  EXPECT_EQ(read("// a comment\n[\n" + replaced(lines, "}\n", "\n},\n") + "]"), clean_bins);
  EXPECT_THAT(read("[" + lines), HasSubstr("the JSON array never closes"));
  EXPECT_THAT(read(lines + "\n{\"time\":"), StartsWith("t:6: the JSON object never closes"));
  EXPECT_THAT(read(lines + "\n\n{\"value\":NaN}"),
              AllOf(StartsWith("t:7: not valid JSON"), HasSubstr("NaN")));
}

TEST_F(Trace, AFolderOfTotemFilesGivesTheSameBins) {
  const std::string first = totem("<date>2004-05-01T00:00:00</date>",
                                  R"(<src id="a"><dst id="a">0</dst><dst id="ü"> 1234.5 </dst></src>
                                     <src id="ü"><dst id="a">2.125</dst></src>)");
  const std::string second =
      totem("", R"(<src id="ü"><dst id="ü">4</dst></src><src id="a"><dst id="ü">3</dst></src>)");
  folder.write("in/z.xml.gz", gzip(first));
  folder.write("in/deeper/TM-2004-05-01-0005.xml",
               replaced(replaced(second, "ü", "\xFC"), "?>", " encoding=\"ISO-8859-1\"?>"));
  folder.write("in/README.md", "no trace");
  folder.write("in/.git/HEAD", "no trace");
  EXPECT_EQ(read_paths({folder / "in"}), clean_bins);
  EXPECT_EQ(read(first + replaced(second, "<info>", "<info><date>2004-05-01T00:05:00</date>")), clean_bins);

  EXPECT_THAT(read(replaced(first, "<info>", "<info><duration>900</duration>")), StartsWith("15m | 00:00"));
  EXPECT_THAT(read(second), HasSubstr("the matrix has no time"));
  EXPECT_THAT(read(replaced(first, "2.125", "-2")), StartsWith("t:6: the value \"-2\" is negative"));
  EXPECT_THAT(read(first.substr(0, first.size() - 9)), StartsWith("t:6: not valid XML"));
  EXPECT_THAT(read("<html/>"), HasSubstr("not a TOTEM traffic matrix"));
  const auto in = [&](std::string_view unit) {
    return replaced(first, "<info>",
                    fmt::format(R"(<info><units><unit type="bandwidth" value="{}"/></units>)", unit));
  };
  EXPECT_THAT(read(in("kbps") + in("mbps")), HasSubstr("the unit is \"mbps\""));
}

TEST_F(Trace, CompressedInputIsReadWholeOrRefused) {
  for (const std::string& packed :
       {gzip(clean), zstd(clean), gzip(header) + gzip("") + gzip(clean_rows), zstd(header) + zstd(clean_rows),
        gzip("\xFF\xFE" + utf16(clean, false))}) {
    EXPECT_EQ(read(packed), clean_bins);
    EXPECT_EQ(read(packed.substr(0, packed.size() - 3)), "t: the compressed data is cut short");
    EXPECT_THAT(read(packed + "trailing text"), HasSubstr("data is damaged"));
  }
}

TEST_F(Trace, SeveralInputsAndStandardInputAreOneStream) {
  const std::size_t cut = clean_rows.find("2004-05-01T00:05");
  const std::string later = folder.write("later", with_header(clean_rows.substr(cut)));
  const int saved = dup(STDIN_FILENO);
  const int earlier = open(folder.write("earlier", zstd(clean_rows.substr(0, cut))).c_str(), O_RDONLY);
  dup2(earlier, STDIN_FILENO);
  EXPECT_EQ(read_paths({later, folder.write("empty", ""), "-"}), clean_bins);
  dup2(saved, STDIN_FILENO);
  close(saved);
  close(earlier);
  EXPECT_THAT(read_paths({later, folder.write("again", "\n" + clean)}),
              AllOf(StartsWith("again:6:"), HasSubstr("later:2")));
  EXPECT_EQ(read_paths({later, folder / "absent"}), "absent: No such file or directory");
}

TEST_F(Trace, OtherEncodingsAreNamedAndNeverGuessed) {
  const std::string latin = replaced(clean, "ü", "\xFC");
  EXPECT_THAT(read(latin), AllOf(StartsWith("t:3:"), HasSubstr("--encoding")));
  EXPECT_EQ(read(latin, {.encoding = "windows-1252"}), clean_bins);
  EXPECT_THAT(read(utf16(clean, false)), HasSubstr("--encoding utf-16le"));
  EXPECT_EQ(read(utf16(clean, false), {.encoding = "utf-16le"}), clean_bins);
  EXPECT_EQ(read(latin, {.encoding = "ascii"}), "t:3: the text is not ascii");
  EXPECT_THAT(read(clean, {.encoding = "runes"}), HasSubstr("unknown encoding \"runes\""));
}

TEST_F(Trace, ANulInANameIsNotBlamedOnTheEncoding) {
  EXPECT_THAT(read(clean + "2004-05-01,c" + '\0' + ",d,1\n"), HasSubstr(R"("c\x00" holds a NUL character)"));
}

TEST_F(Trace, BadInputNamesTheLineAndTheCause) {
  for (const auto& [row, cause] : std::initializer_list<std::pair<const char*, const char*>>{
           {"2004-05-01,c,d,-1", "\"-1\" is negative"},
           {"2004-05-01,c,d,inf", "\"inf\" is not a finite number"},
           {"2004-05-01,c,d,down", "--missing=\"down\""},
           {"2004-05-01,c,d,1e31", "above the limit"},
           {"2004-05-01,c,d,1,5", "has 5 fields where the table has 4"},
           {"2004-05-01,c,d", "has 3 fields"},
           {"2004-05-01,,d,1", "origin or destination is empty"},
           {"2004-05-01,\"c,d,1", "a quote never closes"},
           {"2004-05-01,\"c\"x,d,1", "text follows the closing quote"},
           {"Average,,,7", "\"Average\" is not a time"},
           {"2004-05-01,c,d,5 mb/s", "unknown or in doubt"},
           {"2004-05-01,c,d,5 Mb/s", "cannot be put in one unit"},
       }) {
    EXPECT_THAT(read(clean + row), AllOf(StartsWith("t:7: "), HasSubstr(cause)));
  }
  EXPECT_EQ(read(header), "t: no measurements were found");
  EXPECT_THAT(read("PK\x03\x04"), HasSubstr("zip archive"));
}

TEST_F(Trace, WordsForNothingAndRowsOfTotalsAreLeftOut) {
  for (const char* row :
       {"2004-05-01,c,d,NaN", "2004-05-01,c,d,n/a", "2004-05-01,c,d,#N/A", "2004-05-01,c,d,null",
        "2004-05-01,c,d,-", "Total,,,7", ",Grand Total,,7", "TOTAL:,7"}) {
    EXPECT_EQ(read(clean + row), clean_bins) << row;
  }
  EXPECT_EQ(read("src,dst,time,value\ntotal,b,2004-05-01,1\nTotal,,,1\n"), "5m | 00:00 total>b=1");
}

TEST_F(Trace, CellsWithUnitsAreReadInOneUnit) {
  const auto cells = [&](std::string_view row, Measure measure = Measure::value) {
    return read(fmt::format("time;a->b;a->c;a->d\n2004-05-01;{}\n", row), {.measure = measure});
  };
  EXPECT_EQ(cells("950 kb/s;1,2Mbps;2 KiB/s"), cells("950000;1200000;16384"));
  EXPECT_EQ(cells("0;1.5 K;2 Mil"), cells("0;1500;2000000"));
  EXPECT_EQ(cells("8 kbit/s;2 kB/s;7", Measure::bytes), cells("1000;2000;7", Measure::bytes));
  EXPECT_EQ(cells("3 kp/s;2 Mpps;7 pps", Measure::packets), cells("3000;2000000;7", Measure::packets));
  EXPECT_EQ(cells("250 µs;1.5 s;7ms", Measure::latency), cells("0.25;1500;7", Measure::latency));
  EXPECT_THAT(cells("1 Mb/s;5 ms;1"), HasSubstr("\"5 ms\" cannot be put in one unit"));
  EXPECT_THAT(cells("1 Mb/s;5;1"), HasSubstr("\"5\" cannot be put in one unit"));
  EXPECT_THAT(cells("1 MB;5;1", Measure::bytes), HasSubstr("no unit of the measure bytes"));
}

TEST_F(Trace, NoHintLeadsToReadingFlowsAsRates) {
  for (const char* log : {"start srcaddr dstaddr packets\n1083369600 10.0.0.1 10.1.0.1 5\n",
                          "SRC_IP,DST_IP,PACKETS,BYTES\n10.0.0.1,10.1.0.1,1,5\n",
                          "when,client,server,sport,dport,size\n2004-05-01,10.0.0.1,10.1.0.1,1,2,5\n",
                          "eni-1 10.0.0.1 10.1.0.1 5 1083369600 ACCEPT\n"}) {
    EXPECT_THAT(read(log), AllOf(HasSubstr("looks like a flow log"), testing::Not(HasSubstr("-column"))))
        << log;
  }
  EXPECT_THAT(read("time,src_ip,dst_ip,value\n2004-05-01,10.0.0.1,10.1.0.1,5\n"),
              HasSubstr("--origin-column"));
}

TEST_F(Trace, AmbiguityNamesTheOptionThatSettlesIt) {
  const std::string slashes = with_header("01/05/2004 00:00,a,b,1\n02/05/2004 00:00,a,b,2\n");
  EXPECT_THAT(read(slashes), AllOf(StartsWith("t:2:"), HasSubstr("--date-order")));
  EXPECT_THAT(read(slashes, {.date_order = text::DateOrder::day_first}), StartsWith("1d |"));
  EXPECT_THAT(read(slashes + "13/05/2004 00:00,a,b,2\n"), StartsWith("1d |"));

  const std::string grouped = "time;src;dst;value\n2004-05-01;a;b;1.234\n";
  EXPECT_THAT(read(grouped), AllOf(StartsWith("t:2:"), HasSubstr("--decimal")));
  EXPECT_EQ(read(grouped, {.decimal = text::DecimalMark::comma}), "5m | 00:00 a>b=1234");
  EXPECT_EQ(read(grouped + "2004-05-01;a;c;0.5"), "5m | 00:00 a>b=1.234 a>c=0.5");

  const std::string unusual = "A title\nwhen,to_site,from_site,in_kbps,out_kbps\n2004-05-01,2,1,5,6\n";
  EXPECT_THAT(read(unusual), AllOf(StartsWith("t:2:"), HasSubstr("--time-column")));
  TraceOptions named{.time_column = "When"};
  EXPECT_THAT(read(unusual, named), HasSubstr("--origin-column"));
  named.origin_column = "from_site";
  named.destination_column = "to_site";
  EXPECT_THAT(read(unusual, named), HasSubstr("--value-column"));
  named.value_column = "out_kbps";
  EXPECT_EQ(read(unusual, named), "5m | 00:00 1>2=6");
  EXPECT_THAT(read("wann nach von wert\n2004-05-01 b a 1\n"), HasSubstr("--time-column"));
  EXPECT_THAT(read("time,src,dst,Value,VALUE\n"), HasSubstr("have the same name"));

  EXPECT_EQ(read(clean + "2004-05-01,c,d,NaN\n2004-05-01,c,e,-1", {.missing = {"NaN", "-1"}}), clean_bins);
}

TEST_F(Trace, DuplicatesAreRefusedUnlessToldWhatToKeep) {
  const std::string text = with_header("2004-05-01,a,b,1\n2004-05-01,a,c,9\n2004-05-01,a,b,4\n");
  EXPECT_THAT(read(text),
              AllOf(StartsWith("t:4: a duplicate"), HasSubstr("at t:2"), HasSubstr("--duplicates")));
  EXPECT_THAT(read(text, {}, 1h), StartsWith("t:4: a duplicate"));
  for (const auto& [policy, value] : {std::pair{Duplicates::first, 1.0},
                                      {Duplicates::last, 4.0},
                                      {Duplicates::sum, 5.0},
                                      {Duplicates::mean, 2.5}}) {
    EXPECT_EQ(read(text, {.duplicates = policy}), fmt::format("5m | 00:00 a>b={} a>c=9", value));
  }
}

TEST_F(Trace, TheStepAndPhaseComeFromTheTimes) {
  const auto at = [&](std::initializer_list<int> seconds, std::optional<Duration> bin = {}) {
    std::string text(header);
    for (const int second : seconds)
      text += fmt::format("{},a,b,{}\n", format_time(may_day + second * 1s), second);
    return replaced(read(text, {}, bin), " a>b", "");
  };
  EXPECT_EQ(at({0, 600, 1500}), "5m | 00:00=0 | 00:10=600 | 00:25=1500");
  EXPECT_EQ(at({150, 450, 750}), "5m | 00:02:30Z=150 | 00:07:30Z=450 | 00:12:30Z=750");
  EXPECT_EQ(at({1, 303}), "5m | 00:00=1 | 00:05=303");
  EXPECT_EQ(at({1803, 5398, 9001}), "1h | 00:30=1803 | 01:30=5398 | 02:30=9001");
  EXPECT_EQ(at({0, 300, 600, 1200}, 10min), "10m | 00:00=150 | 00:10=600 | 00:20=1200");
  EXPECT_EQ(at({2, 299, 598, 901}, 10min), "10m | 00:00=150.5 | 00:10=749.5");
  EXPECT_EQ(at({0, 600}, 5min), "5m | 00:00=0 | 00:10=600");
  EXPECT_EQ(read(clean + "2004-05-01T00:10:00Z,a,a,\n"), std::string(clean_bins) + " | 00:10");
}

TEST_F(Trace, JitterGapsAndOrderChangeNothing) {
  std::mt19937_64 random(test::seed());
  for (const auto& [earliest, latest] : {std::pair{-2s, 2s}, {-25s, 25s}, {1s, 40s}}) {
    for (const double kept : {1.0, 0.1}) {
      std::string exact(header);
      std::vector<std::string> jittered;
      for (int cell = 0; cell < 60 * 20; ++cell) {
        if (!std::bernoulli_distribution(kept)(random)) continue;
        const Timestamp time = may_day + cell / 20 * 5min;
        const std::chrono::seconds jitter(
            std::uniform_int_distribution(earliest.count(), latest.count())(random));
        exact += fmt::format("{},a,{},{}\n", format_time(time), cell % 20, cell);
        jittered.push_back(fmt::format("{},a,{},{}\n", format_time(time + jitter), cell % 20, cell));
      }
      std::ranges::shuffle(jittered, random);
      std::string text(header);
      for (const std::string& row : jittered) text += row;
      EXPECT_EQ(read(text), read(exact)) << latest.count() << " s, " << kept;
    }
  }
}

TEST_F(Trace, OurOwnOutputReadsBackUnchanged) {
  const std::string start = "time,origin,destination,value,estimated,low,high,measure\n";
  for (const char* name :
       {"=1+1", "'=x", "say \"hi\"", "two\nlines", " padded ", "a;b,c", "<b>東京</b>", "#1"}) {
    const std::string text = fmt::format(
        "{0}2004-05-01T00:00:00Z,{1},b,0.30000000000000004,0,,,bytes\n"
        "2004-05-01T00:00:00Z,{1},b,2,false,,,packets\n"
        "2004-05-01T00:05:00Z,{1},b,7,1,6,8,bytes\n",
        start, csv_field(name));
    EXPECT_EQ(read(text),
              fmt::format("5m | 00:00 bytes: {0}>b=0.30000000000000004 packets: {0}>b=2 | 00:05", name));
  }
}

TEST_F(Trace, NamesThatNearlyMatchStayApartWithAWarning) {
  EXPECT_EQ(read(with_header("2004-05-01,ams,AMS.,1")), "5m | 00:00 ams>AMS.=1");
  EXPECT_THAT(warnings,
              ElementsAre(R"("ams" and "AMS." are read as two nodes, since their characters differ)"));
  for (const std::string twin : {"zu\u0308rich", "Z\u00dcRICH", "\uff5a\u00fcrich", "z\u00fc\u200brich"}) {
    warnings.clear();
    read(with_header("2004-05-01,z\u00fcrich," + twin + ",1"));
    EXPECT_THAT(warnings, ElementsAre(HasSubstr("are read as two nodes"))) << twin;
  }
  warnings.clear();
  read(with_header("2004-05-01,z\u00fcrich,zurich,1"));
  EXPECT_TRUE(warnings.empty());
}

TEST_F(Trace, AStrayTimeIsLeftOutWithAWarning) {
  EXPECT_EQ(read(clean + "0,a,a,1\n"), clean_bins);
  EXPECT_EQ(read(clean + "2040-05-01T00:00:07Z,a,a,1\n"), clean_bins);
  EXPECT_THAT(warnings, ElementsAre(StartsWith("t:7: 1970-01-01T00:00:00Z is far"), StartsWith("t:7: 2040")));
  // A second stretch of the trace is no stray, however long the gap.
  EXPECT_EQ(read(clean + replaced(std::string(clean_rows), "2004", "2006")),
            std::string(clean_bins).append(clean_bins.substr(2)));
}

TEST_F(Trace, LimitsAreRefusedByName) {
  EXPECT_EQ(read(clean, {.limits = {.nodes = 1}}), "t:3: more than the limit of 1 nodes");
  EXPECT_EQ(read(clean, {.limits = {.pairs = 3}}), "t:6: more than the limit of 3 pairs");
  EXPECT_EQ(read(clean, {.limits = {.values = 4}}), "t:6: more than the limit of 4 values");
  EXPECT_EQ(read(clean, {.limits = {.nodes = 2, .pairs = 4, .values = 5, .bins = 2}}), clean_bins);
  EXPECT_THAT(read(clean + replaced(std::string(clean_rows), "2004", "2104")),
              HasSubstr("limit of 10000000 bins"));
  EXPECT_THAT(read(clean + "2004-05-01,a," + std::string(1025, 'x') + ",1"),
              HasSubstr("limit of 1024 bytes"));
  EXPECT_THAT(read(totem("", ""), {.limits = {.xml_bytes = 50}}), HasSubstr("limit of 50 bytes"));
  EXPECT_THAT(read(repeated("<a>", 100'000) + repeated("</a>", 100'000)), HasSubstr("limit of 32 levels"));
  EXPECT_THAT(read(repeated("{\"a\":", 100'000)), HasSubstr("limit of 32 levels"));
  EXPECT_THAT(read(clean + std::string(1U << 22U, ',')), HasSubstr("limit of 2097152 fields"));
}

TEST_F(Trace, EndlessInputIsRefusedEarly) {
  // Each stands for 16 GiB.
  const auto endless = [](std::string_view start, std::string_view text) {
    return zstd(start) + repeated(zstd(repeated(text, (1U << 20U) / text.size())), 1U << 14U);
  };
  EXPECT_THAT(read(endless(clean, "xxxxxxxx")),
              StartsWith("t:7: the line is longer than the limit of 32 MiB"));
  EXPECT_THAT(read(endless("{\"a\":\"", "xxxxxxxx")), StartsWith("t:1: the object is longer than the limit"));
  EXPECT_THAT(read(endless(clean, std::string(1023, ' ') + "\n")), HasSubstr("more than 250 times its size"));
}

TEST_F(Trace, RealFilesOfEachFormAgree) {
  const auto formats = test::outside_data("traces/formats");
  if (!formats) GTEST_SKIP() << "the real traces are absent";
  const std::string wide = read_paths({*formats / "geant_totem_wide.csv"});
  const std::string xml = read_paths({*formats / "totem_geant_IntraTM-2005-01-01-00-30.xml"});
  for (const std::string& text : {wide, xml}) {
    EXPECT_THAT(text, AllOf(StartsWith("15m | 00:30 "), HasSubstr(" 12>13=28093.7511 ")));
  }
  EXPECT_THAT(read_paths({*formats / "totem_abilene_TM-2004-03-01-0005.xml"}),
              StartsWith("5m | 00:05 ATLA-M5>ATLA-M5=26.6666666666667 ATLA-M5>ATLAng=465.701333333333 "));
}

}  // namespace
}  // namespace lacuna::ingest
