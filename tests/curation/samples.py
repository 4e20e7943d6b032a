"""Model-written texts, and a short way to curate one."""

from corpusmill.config.languages import load_languages
from corpusmill.config.settings import Settings
from corpusmill.records import Document
from corpusmill.registry import find_kind
from corpusmill.transforms.curate import CurationSettings, Pipeline

LANGUAGES = load_languages(Settings())

FILIPINO = [
    "Binuksan kahapon ng lokal na pamahalaan ang bagong tulay na nagdurugtong sa dalawang barangay sa tabi ng ilog.",
    "Ayon sa alkalde, hindi na kailangang sumakay ng bangka ang mga bata upang makapasok sa paaralan tuwing umuulan.",
]
ROMANIAN = [
    "Primăria a deschis ieri un pod nou care leagă două sate de pe malul râului, după ani de lucrări și întârzieri.",
    "Copiii nu mai trebuie să treacă apa cu barca pentru a ajunge la școală, iar toți înțeleg că țara se schimbă.",
]
STORIES = {"fil": FILIPINO, "ro": ROMANIAN}

OTHERS = {
    "Cebuano": (
        "Giablihan gahapon sa kagamhanan ang bag-ong taytayan nga nagsumpay sa duha ka barangay. Matod sa mayor, dili"
        " na kinahanglan mosakay og bangka ang mga bata aron makaadto sa eskwelahan. Nalipay usab ang mga mag-uuma "
        "tungod kay mas dali na ang pagdala sa ilang abot ngadto sa merkado."
    ),
    "Hiligaynon": (
        "Ginbuksan kahapon sang lokal nga gobyerno ang bag-o nga taytay sa tunga sang duha ka barangay. Suno sa "
        "alkalde, indi na kinahanglan magsakay sang baroto ang mga bata agud makakadto sa eskwelahan. Nalipay man ang"
        " mga mangunguma kag ang ila mga pamilya bangud mas madasig na ang biyahe."
    ),
    "Bikol": (
        "Binuksan kasuodma kan lokal na gobyerno an bagong tulay sa tahaw kan duwang barangay. Susog sa alkalde, dai "
        "na kaipuhan na maglunad nin baroto an mga aki nganing makaduman sa eskwelahan. Naogma man an mga paraoma "
        "asin an saindang mga pamilya ta mas marikas na an biyahe ngunyan."
    ),
    "Kapampangan": (
        "Binuklat ne ning gobyernu napun ing bayung tete king pilatan da reng adwang barangay. Agpang king alkalde, "
        "ali no kailangang sake king bangka deng anak ban makapunta king iskwela. Masaya la naman deng ortelanu ampo "
        "ring karelang pamilya uling mas mabilis ne ing biyahi ngeni."
    ),
    "Ilocano": (
        "Linuktan ti gobierno idi kalman ti baro a rangtay iti nagbaetan ti dua a barangay. Kinuna ti mayor a saanen "
        "a masapul nga aglugan iti bangka dagiti ubbing tapno mapanda iti eskuelaan. Naragsak met dagiti mannalon ken"
        " dagiti pamiliada gapu ta naparpartaken ti biahe."
    ),
    "Waray": (
        "Gin-abrihan kakulop han gobyerno an bag-o nga tulay ha butnga han duha nga barangay. Siring han mayor, diri "
        "na kinahanglan sumakay hin baloto an mga bata basi makakadto ha eskwelahan. Nalipay liwat an mga parag-uma "
        "ngan an ira mga pamilya tungod kay malaksi na an biyahe."
    ),
    "English": (
        "The town opened a new bridge between two villages on Monday, after three years of work. The mayor said that "
        "children will no longer have to cross the river by boat to get to school."
    ),
    "Malay": (
        "Kerajaan tempatan semalam membuka jambatan baharu yang menghubungkan dua buah kampung di tebing sungai. "
        "Menurut datuk bandar, kanak-kanak tidak perlu lagi menaiki bot untuk pergi ke sekolah."
    ),
    "Spanish": (
        "El ayuntamiento abrió ayer un puente nuevo que une dos pueblos a la orilla del río. Según el alcalde, los "
        "niños ya no tendrán que cruzar en barca para llegar a la escuela si llueve."
    ),
    "Italian": (
        "Il comune ha aperto ieri un nuovo ponte che collega due paesi sulla riva del fiume. Secondo il sindaco, i "
        "bambini non dovranno mai più attraversare in barca e si sa che la strada è sicura."
    ),
    "Hungarian": (
        "Az önkormányzat tegnap megnyitotta az új hidat, amely két falut köt össze a folyó partján. A polgármester "
        "szerint a gyerekeknek már nem kell csónakkal átkelniük, hogy eljussanak az iskolába."
    ),
}


def curated(body, language, filters="standard", languages=LANGUAGES, **fields):
    text = body if isinstance(body, str) else "\n".join(body)
    return curated_together([{"body": text, "language": language, **fields}], filters, languages)[0]


def curated_together(drafts, filters, languages=LANGUAGES):
    documents = [Document(**fields) for fields in drafts]
    Pipeline(find_kind("news"), languages, CurationSettings(filters)).run(documents)
    return documents
