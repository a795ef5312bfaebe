import csv
import json
import zipfile
from pathlib import Path

import polars as pl
import pytest

from dissensus import DissensusError, read
from dissensus.reading import iter_items
from dissensus.reading.containers.sources import open_tables
from dissensus.reading.formats.export import Asked
from dissensus.reading.formats.registry import open_export
from dissensus.writing import write_table

EXPORTS, FAULTS = Path(__file__).parent / "exports", Path(__file__).parents[1] / "faults"
FILES = [path.relative_to(EXPORTS).as_posix() for path in sorted(EXPORTS.glob("*/*")) if path.stem != "items"]


def rows(path):
    with path.open(encoding="utf-8", newline="") as file:
        return list(csv.reader(file))[1:]


WORDS = dict(rows(EXPORTS / "scale.csv"))
RATERS = dict(rows(EXPORTS / "rater_ids.csv"))
EXPECTED = sorted(rows(EXPORTS / "expected.csv"))


def texts_for(name):
    return {"texts": EXPORTS / "potato/items.jsonl"} if "potato" in name else {}


def ticks(criteria):
    """How often each label was chosen."""
    return {name.split(".")[-1].split(": ")[-1]: each.counts[:, 1].sum() for name, each in criteria.items()}


def test_there_is_an_example_of_every_tool():
    assert len({name.split("/")[0] for name in FILES}) == 9


@pytest.mark.parametrize("name", FILES)
def test_every_export_converts_to_the_same_table(cli, tmp_path, name):
    flags = [f"--{flag}={value}" for flag, value in texts_for(name).items()]
    if name.startswith(("label_studio", "argilla", "mturk")):
        flags += ["--rating", "rudeness"]
    if name == "argilla/records.json":
        flags += ["--format", "argilla"]
    if "choices" in name or "labels" in name:
        flags += ["--scale", ",".join(WORDS)]
    result = cli("convert", EXPORTS / name, "-o", tmp_path / "tidy.csv", *flags)
    tidy = [[text, RATERS[rater], WORDS.get(x, x)] for _, text, rater, x in rows(tmp_path / "tidy.csv")]
    assert sorted(tidy) == EXPECTED
    assert f"({name.split('/')[0].replace('_', '-')})" in result.err


@pytest.mark.parametrize("name", FILES)
def test_predicting_for_an_export_needs_no_question(name):
    texts = pl.concat(batch.frame for batch in iter_items(EXPORTS / name, texts_for(name)))["text"]
    assert set(texts) >= {text for text, _, _ in EXPECTED}


@pytest.mark.parametrize(
    ("name", "rating", "dropped"),
    [
        ("label_studio/rating.json", "rudeness", {"cancelled": 1, "blank": 2}),
        ("argilla/to_datasets.parquet", "rudeness", {"discarded": 1, "draft": 1, "blank": 1}),
        ("prodigy/choice.jsonl", (), {"ignored": 1, "blank": 1}),
        ("mturk/batch_results.csv", "Answer.rudeness", {"rejected": 1, "blank": 1}),
        ("toloka/assignments.tsv", (), {"control task": 4, "rejected": 1}),
        ("qualtrics/values.csv", "How rude is each line?", {"preview, test or spam response": 1}),
        ("google_forms/responses.csv", "how rude*", {"earlier submission": 1}),
    ],
)
def test_what_does_not_count_is_counted_by_reason(name, rating, dropped):
    assert read(EXPORTS / name, rating=rating).receipt.dropped == dropped


def test_two_questions_are_named_with_their_flags():
    with pytest.raises(DissensusError, match=r"rating='language' or rating='rudeness'"):
        read(EXPORTS / "label_studio/rating.json")
    with pytest.raises(DissensusError, match=r"no question 'tone'. It has .*'rudeness'"):
        read(EXPORTS / "argilla/records_flat.json", rating="tone")


def test_a_format_can_be_named_or_turned_off():
    with pytest.raises(DissensusError, match="not in the format toloka, which has 'INPUT"):
        read(EXPORTS / "mturk/batch_results.csv", format="toloka")
    plain = read(EXPORTS / "mturk/batch_results.csv", format="plain", item="HITId", rating="Answer.rudeness")
    assert plain.table.height == 23


def annotation(author, value, **more):
    return {"completed_by": author, "result": [{"from_name": "tone", "value": value}], **more}


def test_label_studio_keeps_the_latest_annotation_and_heeds_reviews(save, triples):
    annotations = [
        annotation(1, {"rating": 3}, id=1, updated_at="2026-01-02T10:00:00Z"),
        annotation(1, {"rating": 1}, id=2, updated_at="2026-01-01T10:00:00Z"),
        annotation(2, {"rating": 2}, reviews=[{"accepted": False}]),
        annotation(4, {"rating": 2}, skipped=True),
    ]
    ratings = read(save([{"id": 1, "data": {"body": "hi"}, "completions": annotations}], "tasks.json"))
    assert triples(ratings) == [("hi", "1", "3")]
    assert ratings.receipt.dropped == {"rejected": 1, "cancelled": 1, "repeated": 1}


def test_label_studio_tasks_that_carry_an_item_keep_it(save):
    task = {"id": 90, "data": {"item": "a-1", "text": "hi"}, "annotations": [annotation(1, {"rating": 3})]}
    flat = save("id,annotator,annotation_id,lead_time,item,text,tone\n90,1,5,2,a-1,hi,3\n")
    assert read(save([task], "tasks.json")).items.rows() == read(flat).items.rows() == [("a-1", "hi", "")]


def test_several_fields_ask_which_is_the_text(save):
    task = {"id": 1, "data": {"prompt": "p", "reply": "r"}, "annotations": [annotation(1, {"rating": 3})]}
    path = save([task, task | {"id": 2}], "tasks.json")
    with pytest.raises(DissensusError, match="text='prompt' or text='reply'"):
        read(path)
    assert read(path, text=["reply", "prompt"]).items.row(0) == ("1", "r", "p")


def test_files_that_answer_different_questions_are_not_pooled(save):
    header = "INPUT:text\tOUTPUT:tone\tOUTPUT:topic\tASSIGNMENT:worker_id\n"
    with pytest.raises(DissensusError, match="different questions"):
        read([save(header + "a\t1\t\tw\n", "a.tsv"), save(header + "a\t\t2\tw\n", "b.tsv")])


def test_argilla_saved_as_csv_has_lists_without_commas(save, triples):
    path = save(
        "id,text,q.responses,q.responses.users,q.responses.status\n"
        "1,a,[0 2 1],['u' 'v' 'w'],['submitted' 'submitted' 'draft']\n2,b,,,\n"
    )
    assert triples(read(path)) == [("a", "u", "0"), ("a", "v", "2")]


def test_prodigy_binary_tasks_have_a_question_for_each_label(save, triples):
    decisions = [
        ("RUDE", "accept", "u"),
        ("RUDE", "reject", "v"),
        ("RUDE", "ignore", "w"),
        ("SPAM", "accept", "v"),
    ]
    lines = [
        {"text": text, "_input_hash": number, "label": label, "answer": answer, "_session_id": who}
        for number, text in enumerate("ab")
        for label, answer, who in decisions
    ]
    ratings = read(save(lines, "binary.jsonl"), rating="RUDE")
    assert ratings.scale.levels == ("reject", "accept")
    assert triples(ratings)[:2] == [("a", "u", "accept"), ("a", "v", "reject")]


def test_prodigy_takes_a_scale_in_the_options_wording():
    ratings = read(EXPORTS / "prodigy/choice.jsonl", scale=list(WORDS))
    assert ratings.counts[2].tolist() == [2, 0, 0, 0, 2]


def test_a_hit_with_several_items(save, triples):
    path = save(
        "HITId,WorkerId,Input.line1,Input.line2,Answer.tone1,Answer.tone2\nH,u,a,b,1,2\nH,v,a,b,3,\n",
    )
    assert triples(read(path)) == [("a", "u", "1"), ("a", "v", "3"), ("b", "u", "2")]


def test_radio_buttons_named_for_their_levels(save, triples):
    path = save(
        "HITId,WorkerId,Input.text,Answer.not_rude.on,Answer.very_rude.on\n1,u,a,true,false\n2,u,b,false,true\n"
    )
    ratings = read(path, scale="not_rude,very_rude")
    assert triples(ratings) == [("a", "u", "not_rude"), ("b", "u", "very_rude")]


def test_potato_goes_by_the_label_and_the_settling_column(save):
    header = "instance_id,user_id,q.9,q.10,q\n"
    ratings = read(save(header + "a,u,,0,\nb,u,9,0,9\nc,u,9,0,\n"))
    assert ratings.to_polars()["rating"].to_list() == ["10", "9"]
    assert ratings.receipt.dropped == {"ambiguous": 1}


def test_a_collaborative_doccano_project_is_anonymous(save):
    ratings = read(save("id,text,label,Comments\n1,a,1#1,\n2,b,1#2,\n3,c,,\n", "all.csv"))
    assert (ratings.raters, ratings.counts.tolist()) == ((), [[2, 0], [1, 1], [0, 0]])
    path = save("id,text,label,Comments\n1,a,1,\n2,b,1#2,\n", "all.csv")
    with pytest.raises(DissensusError, match=r"pass format='doccano', layout='list'; .* pass multiple=True"):
        read(path)
    assert read(path, format="doccano", layout="list").counts.tolist() == [[1, 0], [1, 1]]
    assert ticks(read(path, multiple=True)) == {"1": 2, "2": 1}


def test_qualtrics_as_xlsx_and_as_utf16_tsv(tmp_path, save, triples):
    original = EXPORTS / "qualtrics/values.csv"
    table = pl.read_csv(original, infer_schema=False)
    write_table(pl.concat([table[:1], table[2:]]), tmp_path / "survey.xlsx")
    tsv = save(table.write_csv(separator="\t").encode("utf-16"), "survey.tsv")
    assert triples(read(tmp_path / "survey.xlsx")) == triples(read(tsv)) == triples(read(original))


def test_qualtrics_with_a_question_for_each_item_and_a_group(save, triples):
    ids = ",".join(['"' + json.dumps({"ImportId": "x"}).replace('"', '""') + '"'] * 4)
    path = save(f"ResponseId,Age,Q1,Q2\nID,Your age,Rude? - a,Rude? - b\n{ids}\nR1,old,1,2\nR2,young,2,-99\n")
    with pytest.raises(DissensusError, match=r"rating='Q\*'"):
        read(path)
    ratings = read(path, rating="Q*", missing=-99, group="Age")
    assert triples(ratings) == [("a", "R1", "1"), ("a", "R2", "2"), ("b", "R1", "2")]
    assert next(iter(ratings.people.attributes.values())) == ("old", "young")


def test_forms_without_email_are_different_people_in_each_file(save):
    content = "Zeitstempel,Ton [a],Ton [b]\n05.01.2026 10:00:00,1,2\n"
    ratings = read([save(content, "one.csv"), save(content, "two.csv")])
    assert (len(ratings), ratings.raters) == (2, ("one:2", "two:2"))


@pytest.mark.parametrize("flat", [False, True])
@pytest.mark.parametrize(
    ("earlier", "options"),
    [
        ("text,context,rating\nyo,a,1\nhi,b,2\n", {}),
        ("id,text,context,rating\n1,yo,a,1\n2,hi,b,2\n", {"item": "id"}),
        (
            "reply,prompt,who,label\nyo,a,u,1\nhi,b,u,2\n",
            {"text": ["reply", "prompt"], "rater": "who", "rating": "label"},
        ),
        ("item,text,context,ana,ben\n1,yo,a,1,\n2,hi,b,,2\n", {"layout": "wide"}),
    ],
)
def test_planned_tasks_join_the_items_that_they_were_planned_for(save, earlier, options, flat):
    data = {"item": "2", "text": "hi", "context": "b", "additional": 1, "rated_by": "u"}
    task = {"id": 90, "data": data, "annotations": [annotation(1, {"rating": 3})]}
    if flat:
        task = {"id": 90, "annotator": 1, "annotation_id": 5, "lead_time": 2, "tone": 3} | data
    ratings = read([save(earlier), save([task], "export.json")], **options)
    assert ratings.counts.tolist() == [[1, 0, 0], [0, 1, 1]]


def potato(save, *labels, **more):
    rows = [{"instance_id": n, "user_id": "u", "labels": each} | more for n, each in enumerate(labels)]
    return save(rows, "annotations.jsonl")


def levels_given(ratings):
    return ratings.to_polars()["rating"].to_list()


@pytest.mark.parametrize(
    "label",
    ["slider", "number", "select-one", "selection", "scale_value", "decision", "confidence_level", "q"],
)
def test_potato_types_that_hold_the_answer_in_the_value(save, label):
    path = potato(save, {"q": {label: "0", "justification": "why"}}, {"q": {label: 1}})
    as_csv = save(f"instance_id,user_id,q.{label},q._spans\n1,u,0,[]\n2,u,1,[]\n")
    assert levels_given(read(path)) == levels_given(read(as_csv)) == ["0", "1"]


@pytest.mark.parametrize(
    ("no", "yes"),
    [
        ({"No": "No"}, {"Yes": "Yes"}),
        ({"No": "2"}, {"Yes": "1"}),
        ({"No": "q:::No"}, {"Yes": "q:::Yes"}),
        ({"No": True, "Yes": False}, {"No": False, "Yes": True}),
        ({"No": "true", "Yes": "false"}, {"No": "false", "Yes": "on"}),
    ],
)
def test_potato_marks_a_choice_in_many_ways(save, no, yes):
    ratings = read(potato(save, {"q": no}, {"q": yes}, {"q": yes}), scale="No,Yes")
    assert levels_given(ratings) == ["No", "Yes", "Yes"]


def test_potato_grids_have_a_question_for_each_row(save):
    path = save("instance_id,user_id,a.tone,a.spam,b.tone\n1,u,True,True,1\n2,u,False,False,2\n")
    assert levels_given(read(path, rating="spam")) == ["true", "false"]
    assert {name: levels_given(each) for name, each in read(path, criteria="?.tone").items()} == {
        "a.tone": ["true", "false"],
        "b.tone": ["1", "2"],
    }


def test_potato_does_not_count_machines_as_people(save):
    path = save("instance_id,user_id,annotator_origin,q.1,q.2\n1,u,human,1,\n1,bot,llm,,2\n")
    assert read(path).receipt.dropped == {"given by llm": 1}


def test_potato_1_has_a_folder_for_each_rater(save, tmp_path, triples):
    labels = {"tone": {"scale_10": "0"}, "slider": {"sure": "40"}, "why": {"text_box": "a hunch"}}
    row = {"id": "1", "displayed_text": "a", "label_annotations": labels}
    (tmp_path / "ana").mkdir()
    path = save(
        [row | {"behavioral_data": {"time_string": "Time spent: 0d 0h 1m 5s "}}], "ana/annotated.jsonl"
    )
    assert triples(read(path, rating="tone")) == [("a", "ana", "10")]
    assert read(path, rating="sure").table["seconds"].to_list() == [65]
    with pytest.raises(DissensusError, match=r"question: 'tone', 'sure'\."):
        read(path)


@pytest.mark.parametrize(
    ("suffix", "content"),
    [
        ("csv", "id,text,rater,rating,label,Comments\n1,a,x,5,{},\n"),
        ("csv", "id,data,label\n1,a,{}\n"),
        ("json", '[{{"id": 1, "text": "a", "user": "x", "cats": ["{}"], "entities": []}}]'),
    ],
)
def test_doccano_in_its_versions_and_projects(tmp_path, triples, suffix, content):
    with zipfile.ZipFile(tmp_path / "export.zip", "w") as archive:
        for member, label in (("ana", 1), ("ben", 2)):
            archive.writestr(f"{member}.{suffix}", content.format(label))
    assert triples(read(tmp_path / "export.zip")) == [("a", "ana", "1"), ("a", "ben", "2")]


def test_ones_own_file_with_doccanos_names_is_plain(save):
    lists = save([{"id": n, "text": f"t{n}", "label": ["1", "1", "2"]} for n in (1, 2)], "train.jsonl")
    assert read(lists, rating="label").counts.tolist() == [[2, 1]] * 2
    table = save("id,text,label\n1,a,1\n2,b,2\n", "ana.csv")
    assert (read(table, rating="label").raters, read(table, format="doccano").raters) == ((), ("ana",))


@pytest.mark.parametrize(
    ("value", "level"),
    [
        ({"selected": "left"}, "left"),
        ({"taxonomy": [["abuse", "slur"]]}, "abuse > slur"),
        ({"text": ["4"]}, "4"),
    ],
)
def test_label_studio_pairs_taxonomies_and_typed_numbers(save, value, level):
    task = {"id": 1, "data": {"text": "a"}, "annotations": [annotation(1, value, lead_time=2.5)]}
    flat = {"text": "a", "id": 1, "tone": [value], "annotator": 1, "annotation_id": 1, "lead_time": 2.5}
    for record in (task, flat):
        ratings = read(save([record], "export.json"), nominal=True)
        assert (levels_given(ratings), ratings.table["seconds"].to_list()) == ([level], [2.5])


@pytest.mark.parametrize(
    "record",
    [
        {
            "text": "a",
            "q": {"user_id": ["u", "v"], "value": [0, 1], "status": ["submitted", "draft"]},
            "q-suggestion": 1,
        },
        {
            "fields": {"text": "a"},
            "responses": [
                {"user_id": "u", "values": {"q": {"value": 0}}, "status": "submitted"},
                {"user_id": "v", "values": {"q": {"value": 1}}, "status": "draft"},
            ],
        },
    ],
)
def test_argilla_1_in_its_other_shapes(save, triples, record):
    ratings = read(save([record | {"external_id": "e1"}], "records.jsonl"))
    assert (triples(ratings), ratings.receipt.dropped) == ([("a", "u", "0")], {"draft": 1})


@pytest.mark.parametrize(
    ("buttons", "options", "given"),
    [
        ("very_rude.on,very_kind.on,neutral.on", {}, ["very_rude", "very_kind"]),
        ("a1.yes,a2.no,spam.on", {"rating": "answer"}, ["yes", "no"]),
        ("a1.yes,a2.no,spam.on", {"rating": "spam*"}, ["false", "false"]),
        ("q.0.5,q.1.5,q.2.5", {}, ["0.5", "1.5"]),
    ],
)
def test_mturk_radio_buttons_and_checkboxes(save, buttons, options, given):
    header = ",".join(f"Answer.{name}" for name in buttons.split(","))
    path = save(f"HITId,WorkerId,Input.text,{header}\n1,u,a,true,false,false\n2,u,b,false,true,false\n")
    assert levels_given(read(path, nominal=True, **options)) == given


def test_a_pages_time_is_shared_among_its_ratings(save):
    mturk = save("HITId,WorkerId,WorkTimeInSeconds,Input.a1,Input.a2,Answer.q1,Answer.q2\nH,u,30,a,b,1,2\n")
    page = "\tw\tp\t2026-01-05T10:00:00.000\t2026-01-05T10:00:30.000\n"
    names = "".join(f"\tASSIGNMENT:{name}" for name in ("worker_id", "assignment_id", "started", "submitted"))
    toloka = save(f"INPUT:text\tOUTPUT:q{names}\na\t1{page}b\t2{page}", "toloka.tsv")
    survey = qualtrics(
        save,
        {
            "Duration (in seconds)": ("", "duration", 30),
            "Q1_1": ("a", "QID1_1", 1),
            "Q1_2": ("b", "QID1_2", 2),
        },
    )
    for path in (mturk, toloka, survey):
        assert read(path).table["seconds"].to_list() == [15, 15]


def qualtrics(save, columns, spell=lambda name: json.dumps({"ImportId": name})):
    """Each column's wording, its id and one response."""
    cells = {name: [words, spell(own_id), str(x)] for name, (words, own_id, x) in columns.items()}
    return save(pl.DataFrame(cells).write_csv(), "survey.csv")


@pytest.mark.parametrize(
    "spell", [lambda name: json.dumps({"ImportId": name}), lambda name: str({"ImportId": name})]
)
def test_qualtrics_tells_answers_from_bookkeeping(save, triples, spell):
    columns = {
        "Q1": ("a - Selected Choice", "QID1", 1),
        "Q1_4_TEXT": ("a - Other - Text", "QID1_4_TEXT", "hm"),
        "Q1_DO_1": ("a - Display Order", "QID1_DO", 2),
        "Q1_DO_2": ("a - Display Order", "QID1_DO", 1),
        "Q2": ("b", "QID2", 2),
        "Q2_NPS_GROUP": ("b - Group", "QID2_NPS_GROUP", 1),
        "Q3_1": ("Timing-First Click", "QID3-1", 2),
        "Q4_Page Submit": ("Zeit", "QID4_PAGE_SUBMIT", 3),
        "Q_RecaptchaScore": ("Q_RecaptchaScore", "Q_RecaptchaScore", 1),
    }
    ratings = read(qualtrics(save, columns, spell), rating="Q*")
    assert triples(ratings) == [("a", "survey:4", "1"), ("b", "survey:4", "2")]


def test_a_surveys_grids_are_criteria_of_the_same_items(save):
    cells = {
        "Q1_1": ("Rude? - a", 1),
        "Q1_2": ("Rude? - b", 2),
        "Q2_1": ("Fun? - b", 3),
        "Q2_2": ("Fun? - a", 4),
    }
    survey = qualtrics(save, {name: (words, f"QID{name[1:]}", x) for name, (words, x) in cells.items()})
    form = save("Timestamp,Q1 [a],Q1 [b],Q2 [b],Q2 [a]\n2026-01-05,1,2,3,4\n")
    for path, ids in ((survey, ["Q1_1", "Q1_2"]), (form, ["a", "b"])):
        found = {
            name: each.to_polars()["item", "rating"].rows()
            for name, each in read(path, criteria="Q*").items()
        }
        assert found == {"Q1": list(zip(ids, "12", strict=True)), "Q2": list(zip(ids, "43", strict=True))}


@pytest.mark.parametrize(
    ("name", "other"),
    [("label_studio/rating.json", "language"), ("label_studio/rating.csv", "language")],
)
def test_an_exports_questions_are_criteria(name, other):
    criteria = read(EXPORTS / name, criteria=["rudeness", other], nominal=True)
    assert (list(criteria), criteria["rudeness"].table.height) == (["rudeness", other], 22)


def test_argilla_without_statuses_stops_until_all_are_said_to_count(cli, tmp_path):
    path = FAULTS / "argilla-no-status.json"
    assert "--format argilla" in " ".join(cli("convert", path, "-o", tmp_path / "a.csv", code=2).err.split())
    assert read(path, format="argilla").table.height == 3 * len(json.loads(path.read_text()))


def test_label_studio_data_that_has_a_controls_name_is_no_question(save, triples):
    header = "id,annotator,annotation_id,lead_time"
    assert triples(read(save(f"{header},_data_tone,text,tone\n1,u,5,2,4,hi,3\n"))) == [("hi", "u", "3")]
    assert triples(read(save(f"{header},_data_text,text\n1,u,5,2,hi,3\n"))) == [("hi", "u", "3")]


def test_label_studio_pairwise_names_its_sides(save):
    data = {"prompt": "When does it leave?", "answer1": "At one, I think.", "answer2": "It leaves at two."}
    votes = [annotation(1, {"selected": "left"}), annotation(2, {"selected": "right"})]
    tasks = [
        {"id": n, "data": data | {"model1": first, "model2": second}, "annotations": votes}
        for n, (first, second) in enumerate([("elm", "oak"), ("ash", "elm")])
    ]
    items = read(save(tasks, "tasks.json")).units
    assert [{*pair} for pair in zip(items.design.first, items.design.second, strict=True)] == [
        {"elm", "oak"},
        {"ash", "elm"},
    ]
    assert items.frame["text"][0] == data["prompt"]


def test_control_tasks_are_kept_beside_the_ratings(save):
    def controls(path):
        return open_export(open_tables(path, ["text"])[0], Asked()).controls.rows()

    toloka = "INPUT:text\tOUTPUT:q\tGOLDEN:q\tASSIGNMENT:worker_id\na\t1\t\tu\nb\t1\t2\tu\nb\t2\t2\tv\n"
    assert controls(save(toloka, "a.tsv")) == [("u", "q", "1", "2"), ("v", "q", "2", "2")]
    given = [annotation(1, {"rating": 3}), annotation(2, {"rating": 4}, ground_truth=True)]
    tasks = [{"id": n, "data": {"text": "a"}, "annotations": given[:n]} for n in (1, 2)]
    assert controls(save(tasks, "tasks.json")) == [("1", "tone", "3", "4")]


_CHOICES = [["spam"], ["spam", "insult"], [], ["insult", "spam"]]
_SEVERAL = {
    "label-studio.json": [
        {
            "id": 1,
            "data": {"text": "a"},
            "annotations": [annotation(n, {"choices": x}) for n, x in enumerate(_CHOICES)],
        },
        {"id": 2, "data": {"text": "b"}, "annotations": []},
    ],
    "label-studio.csv": "id,annotator,annotation_id,lead_time,text,harm\n1,u,1,2,a,spam\n"
    '1,v,2,2,a,"{""choices"": [""spam"", ""insult""]}"\n1,w,3,2,a,\n'
    '1,x,4,2,a,"{""choices"": [""insult"", ""spam""]}"\n2,,,,b,\n',
    "argilla.jsonl": [
        {
            "id": 1,
            "text": "a",
            "q.responses": _CHOICES,
            "q.responses.users": list("uvwx"),
            "q.responses.status": ["submitted"] * 4,
        }
    ],
    "prodigy.jsonl": [
        {"text": "a", "_input_hash": 1, "accept": x, "answer": "accept", "_annotator_id": n}
        for n, x in enumerate(_CHOICES)
    ],
    "potato.jsonl": [
        {"instance_id": 1, "user_id": n, "labels": {"q": {each: each for each in x}}}
        for n, x in enumerate(_CHOICES)
    ],
    "mturk.csv": "HITId,WorkerId,Input.text,Answer.q.spam,Answer.q.insult\n"
    "1,u,a,true,false\n1,v,a,true,true\n1,w,a,false,false\n1,x,a,true,true\n",
    "toloka.tsv": "INPUT:text\tOUTPUT:q\tASSIGNMENT:worker_id\n"
    'a\t["spam"]\tu\na\t["spam","insult"]\tv\na\t[]\tw\na\t["insult","spam"]\tx\n',
}


@pytest.mark.parametrize("name", _SEVERAL)
def test_several_labels_stop_the_run_until_the_question_is_said_to_allow_them(save, name):
    path = save(_SEVERAL[name], name)
    with pytest.raises(DissensusError, match="multiple=True"):
        read(path, nominal=True)
    labels = read(path, multiple=True)
    assert ticks(labels) == {"spam": 3, "insult": 2}
    assert [each.table.height for each in labels.values()] == [4, 4]
