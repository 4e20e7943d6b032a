"""Vietnamese poems in five forms: lục bát, and 4, 5, 7 and 8 chữ."""
