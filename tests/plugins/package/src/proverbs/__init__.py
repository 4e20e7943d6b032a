import corpusmill


@corpusmill.step(columns={"opening": str, "ending": str})
def split_at_comma(proverb):
    opening, comma, ending = proverb.body.partition(",")
    if not comma:
        return corpusmill.Reject("one_part", "it has no comma")
    return {"opening": opening.strip(), "ending": ending.strip()}


@corpusmill.step(columns={"is_question": bool})
def questions(document):
    return {"is_question": document.body.endswith("?")}


KIND = corpusmill.Kind(name="proverb", view="proverbs", steps=[split_at_comma])
