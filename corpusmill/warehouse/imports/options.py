"""The options of an import, and the names under which data sets keep each field."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import Literal

from corpusmill.errors import CorpusmillError
from corpusmill.registry import DEFAULT_KIND, find_kind
from corpusmill.tabular import snake_case
from corpusmill.tabular.columns import FALLBACK

DateOrder = Literal["dmy", "mdy"]


@dataclass(frozen=True)
class ImportOptions:
    """The options of `corpusmill import`, under the same names."""

    language: str
    kind: str = DEFAULT_KIND
    outlet: str | None = None
    mapping: dict[str, str] = field(default_factory=dict)  # From a field, such as `body`, to the file's column.
    keep_splits: bool = False
    images: Path | None = None
    date_order: DateOrder | None = None
    encoding: str = "utf-8"
    only_outlets: tuple[str, ...] = ()
    only_language: bool = False


# Best name first. `timestamp`, `created_at` and `date_scraped` are absent on purpose: they tell when a row was saved.
_ANY_KIND = {
    "body": "body text article article_text content article_body article_content body_text full_text maintext "
    "plain_text story paragraphs news_text content_rendered continut articol nilalaman artikulo",
    "title": "title headline article_title news_title heading title_rendered titlu pamagat",
    "url": "url link article_url article_link canonical_url source_url permalink web_url page_url urls links",
    "author": "author authors byline author_name article_author writer poet autor may_akda",
    "published_at": "published_at date_published published_date publish_date publication_date date_publish pub_date "
    "published_time article_date date_posted posted_at post_date date datetime published published_on "
    "data_publicarii data petsa",
    "outlet": "outlet website site site_name publisher publication newspaper source_name source_domain domain",
    "source": "source sursa",  # An outlet in some data sets, and an address in others.
    "split": "split data_split partition",
}

# Other languages' names, and looser ones. They count only in a table that has none of the names above for the field.
_FALLBACKS = {
    "body": "continut_articol text_articol textul corp corp_articol stire text_stire continut_stire cuprins "
    "teksto balita katawan laman kuwento kwento texto contenido cuerpo conteudo corpo noticia contenu texte corps "
    "testo contenuto articolo inhalt artikel artikeltext tekst inhoud tresc obsah szoveg tartalom metin icerik "
    "haber isi konten berita kandungan noi_dung maudhui habari текст содержание статья зміст κειμενο النص نص "
    "المحتوى متن תוכן सामग्री लेख เนื้อหา 正文 内容 內容 本文 본문 내용",
    "title": "titlul titlu_articol titlu_stire titlul_stirii titlul_articolului titulo ulo ulo_ng_balita titular "
    "titre titolo titel uberschrift tytul titulek cim baslik judul tajuk tieu_đe tieu_de kichwa заголовок "
    "название τιτλος العنوان عنوان כותרת शीर्षक หัวข้อ 标题 標題 タイトル 見出し 제목 url_title",
    "url": "legatura adresa adresa_url link_articol link_stire url_articol kawing enlace lien ligacao tautan "
    "pautan lien_ket đuong_dan baglanti kiungo ссылка посилання الرابط رابط ลิงก์ 链接 网址 リンク 링크",
    "author": "autorul autori autor_articol manunulat sumulat awtor autores auteur autore verfasser szerzo yazar "
    "penulis tac_gia mwandishi автор الكاتب نویسنده लेखक ผู้เขียน 作者 著者 저자 기자",
    "published_at": "data_publicare data_articol data_postarii data_aparitiei publicat publicat_la data_ora "
    "petsa_ng_paglathala petsa_ng_pagkakalathala inilathala fecha fecha_publicacion fecha_de_publicacion "
    "data_publicacao date_de_publication data_pubblicazione datum data_publikacji tarih tanggal tarikh ngay "
    "ngay_đang ngay_dang tarehe дата дата_публикации ημερομηνια التاريخ تاریخ תאריך दिनांक วันที่ 日期 发布时间 日付 날짜",
    "outlet": "publicatie publicatia ziar pahayagan diyaryo periodico jornal giornale zeitung gazete издание",
    "source": "pinagmulan pinagkunan sanggunian fuente fonte quelle bron zrodlo kaynak sumber nguon chanzo "
    "источник المصدر منبع स्रोत 来源 출처",
    "category": "categoria categorii sectiune sectiunea rubrica domeniu seksyon seksiyon paksa seccion secao "
    "rubrique sezione kategorie ressort kategoria kategori chuyen_muc the_loai категория рубрика التصنيف श्रेणी "
    "หมวดหมู่ 分类 类别 カテゴリ 카테고리",
    "image_url": "url_imagine link_imagine imagine_url link_poza url_ng_larawan link_ng_larawan url_imagen",
    "image_path": "imagine imaginea poza foto fotografie larawan litrato imahe imagen imagem immagine bild "
    "afbeelding zdjecie resim gambar hinh_anh picha изображение фото الصورة 图片 画像 이미지",
}
# Scrapers of news often give the whole article this name.
_DESCRIPTION = (
    "descriere descrierea paglalarawan deskripsyon description url_description descripcion descricao descrizione "
    "beschreibung opis deskripsi описание"
)


@cache
def fields_of(kind: str) -> dict[str, list[str]]:
    own = find_kind(kind).fields
    fields = {field: f"{own.get(field, '')} {_ANY_KIND.get(field, '')}".split() for field in (*_ANY_KIND, *own)}
    for role, names in fields.items():
        fallbacks = f"{_FALLBACKS.get(role, '')} {_DESCRIPTION * (role == 'body' and find_kind(kind).pages)}"
        names += (FALLBACK + name for name in fallbacks.split())
    return fields


def checked_mapping(mapping: Mapping[str, str], fields: dict[str, list[str]]) -> dict[str, str]:
    """Let a mapping call a field by any of its names, as in `date=when`."""
    by_name = {snake_case(name): field for field, names in fields.items() for name in names}
    checked = {}
    for name, column in mapping.items():
        if (field := by_name.get(snake_case(name))) is None:
            raise CorpusmillError(
                f"`mapping=` pairs a field with a column, and `{name}` is not a field. "
                f"The fields are {', '.join(fields)}."
            )
        checked[field] = column
    return checked
