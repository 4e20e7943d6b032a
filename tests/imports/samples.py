"""Model-written articles, and ways of saving them."""

import csv
import io
import json

import openpyxl
import pyarrow as pa
import pyarrow.parquet as pq

BODIES = [
    'Consiliul local a aprobat joi bugetul pentru anul viitor, după o ședință de patru ore. Primarul a spus că "banii '
    'ajung" pentru școli, drumuri și spital; opoziția a votat împotrivă.\nLucrările încep în mai, iar locuitorii pot '
    "depune sesizări la registratură până la sfârșitul lunii, au precizat funcționarii primăriei. Proiectul va fi "
    "publicat săptămâna viitoare pe pagina instituției, împreună cu lista străzilor care urmează să fie asfaltate.",
    "Echipa de handbal din oraș a câștigat ieri al cincilea meci la rând și a urcat pe locul al doilea în clasament. "
    "Antrenorul le-a mulțumit suporterilor, care au umplut sala cu o oră înainte de fluierul de start.\nUrmătoarea "
    "partidă se joacă în deplasare, peste două săptămâni, când va reveni și portarul accidentat în toamnă. Biletele se "
    "găsesc deja la casele clubului, iar copiii sub zece ani intră fără plată dacă sunt însoțiți de un părinte.",
    "Meteorologii anunță ninsori mari la munte și vânt puternic în sudul țării, începând de joi seara. Drumarii au "
    "pregătit peste o sută de utilaje și îi sfătuiesc pe șoferi să nu plece fără lanțuri.\nVremea se va încălzi abia "
    "duminică, atunci când temperaturile vor trece iar de zero grade în majoritatea regiunilor. Școlile din satele "
    "izolate rămân închise vineri, iar orele pierdute vor fi recuperate înainte de vacanța de primăvară.",
]
ARTICLES = [
    {"title": title, "body": body, "date": date, "url": f"https://stiri.example/{number}", "Fake Label": label}
    for number, (title, body, date, label) in enumerate(
        zip(["Buget", "Handbal", "Ninsori"], BODIES, ["2024-01-31", "2024-02-03", "2024-11-05"], [0, 1, 0], strict=True)
    )
]


def as_grid(rows):
    return [list(rows[0]), *(list(row.values()) for row in rows)]


def as_csv(rows, **options):
    text = io.StringIO()
    csv.writer(text, **options).writerows(as_grid(rows))
    return text.getvalue()


def as_json_lines(rows):
    return "".join(json.dumps(row, ensure_ascii=False) + "\n" for row in rows)


def as_parquet(rows):
    data = io.BytesIO()
    pq.write_table(pa.Table.from_pylist(rows), data)
    return data.getvalue()


def as_xlsx(**sheets):
    workbook = openpyxl.Workbook()
    workbook.remove(workbook.active)
    for name, grid in sheets.items():
        sheet = workbook.create_sheet(name)
        for cells in grid:
            sheet.append(cells)
    data = io.BytesIO()
    workbook.save(data)
    return data.getvalue()


def save(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return path
