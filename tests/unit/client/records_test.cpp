#include "client/input_file.hpp"
#include "common/inputs.hpp"
#include "tests/support/matchers.hpp"
#include "tests/unit/client/scratch.hpp"

using namespace dorami;
using namespace dorami::client;
using namespace std::string_literals;

namespace {

using Records = std::vector<std::string>;

StepSpec step_that_runs(std::vector<std::string> run) {
  return {.run = std::move(run), .inputs = InputSlice{}, .records = true};
}

Records records_of(InputFile file, std::string_view bytes, const StepSpec& step) {
  const Scratch scratch;
  file.path = scratch.write("rows", bytes);
  Records records;
  read_input_file(file, step, [&](std::string_view input) { records.push_back(untag(input)); });
  return records;
}

Records csv(std::string_view bytes, std::vector<std::string> run = {"echo", "{name}"}, std::string encoding = {}) {
  return records_of({.format = InputFormat::csv, .encoding = std::move(encoding)}, bytes,
                    step_that_runs(std::move(run)));
}

Records unnamed_csv(std::string_view bytes) { return csv(bytes, {"echo", "{}"}); }

Records jsonl(std::string_view bytes, std::vector<std::string> run = {"echo", "{id}"}) {
  return records_of({.format = InputFormat::jsonl}, bytes, step_that_runs(std::move(run)));
}

Records people() { return {R"({"name":"Zoë","city":"Köln"})", R"({"name":"Bo","city":""})"}; }

}  // namespace

TEST_CASE("CSV means the same however it was saved, whether or not a column is named") {
  const std::string text =
      GENERATE(as<std::string>(), "name,city\nZoë,Köln\nBo,\n", "name,city\r\nZoë,Köln\r\nBo,",
               "name,city\rZoë,Köln\rBo,\r", "\xEF\xBB\xBFname;city\nZoë;Köln\nBo;\n", "name\tcity\nZoë\tKöln\nBo\t\n",
               "name|city\nZoë|Köln\nBo|\n", "\"name\";\"city\"\n\"Zoë\";\"Köln\"\n\"Bo\";\"\"\n",
               "Staff;\n;\nname;city\nZoë;Köln\n;\nBo;\n;\n", "Staff\n\nname,city\n\nZoë,Köln\nBo,\n\n",
               "name , city,,\n Zoë , Köln,,\nBo,,,\n", "sep=;\nname;city\nZoë;Köln\nBo;\n");
  CAPTURE(text);
  CHECK(csv(text) == people());
  CHECK(unnamed_csv(text) == people());
}

TEST_CASE("the named columns find the header") {
  CHECK(csv("Staff, all of them\nExported;today\nNAME;city\nZoë;Köln\nBo;\n") == people());
  CHECK(csv("Name,\nname,city\nZoë,Köln\nBo,\n") == people());
  CHECK(csv("First Name;ÉTAT\na,b;c\n", {"echo", "{first_name}", "{état}"}) ==
        Records{R"({"first_name":"a,b","état":"c"})"});
  CHECK(csv("Name,name\na,b\n") == Records{R"({"Name":"a","name":"b"})"});
  CHECK(csv(",name,x,x\n0,a,1,2\n") == Records{R"({"column 1":"0","name":"a","x":"1","column 4":"2"})"});
  CHECK(csv("name\na;b\nc;d\n") == Records{R"({"name":"a;b"})", R"({"name":"c;d"})"});

  StepSpec handler = step_that_runs({"serve"});
  handler.handler = true;
  const std::string text = "Sites;today\nURL;depth\nhttp://a/;1\n";
  CHECK(records_of({.format = InputFormat::csv, .columns = {"url"}}, text, handler) ==
        Records{R"({"url":"http://a/","depth":"1"})"});
  handler.key = "{host}";
  CHECK(records_of({.format = InputFormat::csv}, text, handler) == Records{R"({"url":"http://a/","depth":"1"})"});
}

TEST_CASE("cells keep what their quotes hold") {
  CHECK(csv("name,n\n\" a,\r\n\n\"\"b\"\" \",007\n5\" disk,\\\n") ==
        Records{R"({"name":" a,\r\n\n\"b\" ","n":"007"})", R"({"name":"5\" disk","n":"\\"})"});
  CHECK(csv("").empty());
  CHECK(csv("name,city\n").empty());
}

TEST_CASE("a CSV that can't be read is refused with its line") {
  CHECK_THROWS_WITH(csv("name,city\n\"a\nb\",c\n\nd\n"), Says("line 5: has 1 cell, and the header on line 1 has 2"));
  CHECK_THROWS_WITH(csv("name;city;\na;b;c\n"), Says("line 2: has 3 cells") && Says("';' in quotes"));
  CHECK_THROWS_WITH(csv("name,city\na,\"b\nc,d\n"), Says("line 2: a quote is never closed"));
  CHECK_THROWS_WITH(csv("name,city\na,\"b\nc,\"d\"\n"), Says("line 2") && Says("closing quote on line 3"));
  CHECK_THROWS_WITH(csv("Staff\nnmae;city\na;b\n"), Says("line 2") && Says("no column 'name'") && Says("'nmae'?"));
  CHECK_THROWS_WITH(csv("name,name\na,b\n"), Says("columns 1 and 2"));
  CHECK_THROWS_WITH(unnamed_csv("tags\na;b\nc;d\n"), Says("line 2") && Says("--column"));
  CHECK_THROWS_WITH(unnamed_csv("Who,,Where\nname,age,city\na,1,b\n"), Says("line 1") && Says("--column"));
  CHECK_THROWS_WITH(csv("name,n\na,1\nTotal:,1\n,\n"), Says("line 3: looks like a row of totals"));
  CHECK(csv("name,n\na,1\nTotal,2\nb,3\n").size() == 3);
  std::string endless = "name\n\"";
  while (endless.size() < 2 * limits::input) endless += std::string(1000, 'x') + '\n';
  CHECK_THROWS_WITH(csv(endless), Says("line 2") && Says("never closed"));
}

TEST_CASE("an encoding is named, or given by a BOM, and a wrong one is refused with its line") {
  const std::string latin = "name,city\nZo\xEB,K\xF6ln\nBo,\n";
  CHECK(csv(latin, {"echo", "{name}"}, "windows-1252") == people());
  std::string wide = "\xFF\xFE";
  for (const char letter : latin) wide += {letter, '\0'};
  CHECK(csv(wide) == people());
  CHECK_THROWS_WITH(csv(latin), Says("line 2: is not text in UTF-8") && Says("--encoding"));
  CHECK_THROWS_WITH(csv(latin, {"echo", "{name}"}, "ASCII"), Says("line 2: is not text in ASCII"));
  CHECK_THROWS_WITH(csv(wide + 'x'), Says("line 4: is not text in UTF-16"));
  CHECK_THROWS_WITH(csv(wide.substr(2)), Says("line 1") && Says("UTF-16LE"));
  CHECK_THROWS_WITH(csv(latin, {"echo"}, "klingon"), Says("'klingon' is not an encoding"));
}

TEST_CASE("characters and rows may straddle the reader's blocks") {
  std::string text = "name\n";
  for (int row = 0; row < 40'000; ++row) text += "\"\x82\xA0\n\x82\xA2\"\n";
  CHECK((csv(text, {"echo", "{name}"}, "SHIFT_JIS") == Records(40'000, R"({"name":"あ\nい"})")));
  CHECK_THROWS_WITH(csv(text + "\x82\n", {"echo", "{name}"}, "SHIFT_JIS"), Says("line 80002"));
}

TEST_CASE("JSON Lines arrive as they were written") {
  CHECK(jsonl("\xEF\xBB\xBF{\"id\": 1.10}\r\n\r\n {\"id\":12345678901234567890123} ") ==
        Records{"{\"id\": 1.10}", "{\"id\":12345678901234567890123}"});
  CHECK(jsonl("\"a\\nb\"\n[1]\nnull\n", {"echo"}) == Records{"a\nb", "[1]", "null"});
  CHECK(jsonl("{\"user\": {\"id\": 1}}\n", {"echo", "{user.id}"}).size() == 1);
}

TEST_CASE("JSON Lines that can't be read are refused with their line") {
  CHECK_THROWS_WITH(jsonl("{\"id\":1}\n\n{\"id\":\n2}\n"), Says("line 3: is not one JSON value"));
  CHECK_THROWS_WITH(jsonl("{\"id\":1}\n{\"ID\":2}\n"), Says("line 2: has no field 'id'; did you mean 'ID'?"));
  CHECK_THROWS_WITH(jsonl("[{\"id\":1}]\n"), Says("line 1: is not an object"));
  CHECK_THROWS_WITH(jsonl("{\"id\":\"\\u0000\"}\n"), Says("line 1") && Says("NUL"));
  CHECK_THROWS_WITH(jsonl("{\"id\":\"\xE9\"}\n"), Says("line 1: is not text in UTF-8"));
}

TEST_CASE("a handler's lines are text, never JSON") {
  const StepSpec handler{.run = {"serve"}, .inputs = InputSlice{}, .handler = true};
  CHECK(records_of({}, "\x1e[1]\nb\n", handler) == Records{"\x1e[1]", "b"});
  CHECK_THROWS_WITH(records_of({}, "a\n\xff\n", handler), Says("line 2: is not text in UTF-8"));
}
