"""Model-written sentences of the kinds that sites print beside a story. `{name}` is its writer."""

NOTICES = (
    "We use cookies to improve your experience and to measure our audience. You can accept them or read our policy. ",
    "Folosim cookie-uri pentru a personaliza conținutul. Puteți schimba oricând setările de confidențialitate. ",
    "Copyright © The Publisher. All rights reserved. Nothing on this site may be republished without consent. ",
)
APPEALS = (
    "Subscribe to our newsletter and get the day's most important stories in your inbox every morning.",
    "{site} has no paywall, because readers like you pay for our journalism. Please consider a donation today.",
    "Did you enjoy this article? Share it with your friends, and tell us what you think in the comments below.",
    "For the latest news, follow {site} on Facebook, Instagram and YouTube, or download our free app.",
    "Have you got a story for us? Email the newsroom at tips@example.com or send us a message on WhatsApp.",
    "Sign up for the {site} briefing, a free daily email with everything that you need to know.",
    "Urmărește-ne pe Google News și abonează-te la newsletter pentru cele mai importante știri ale zilei.",
    "Dacă ți-a plăcut articolul, urmărește {site} și pe Facebook, ca să afli primul cele mai noi știri.",
    "Ai fost martor la un eveniment? Trimite-ne fotografii pe WhatsApp sau scrie-ne la pont@example.com.",
    "Susține jurnalismul independent: donează lunar pentru {site}. Orice sumă ne ajută să mergem mai departe.",
    "Sundan kami sa Facebook at i-click ang link para mag-subscribe sa aming mga balita.",
    "May kuwento ka ba? Mag-email sa amin sa balita@example.com o i-message ang aming Facebook page.",
    "Gefällt Ihnen unsere Arbeit? Unterstützen Sie uns mit einer Spende oder abonnieren Sie den Newsletter.",
    "Suscríbete a nuestra newsletter y síguenos en WhatsApp para recibir las noticias de {site}.",
    "Abonnez-vous à notre newsletter et suivez {site} pour ne rien manquer de l'actualité.",
)
DISCLAIMERS = (
    "Some links in this article are affiliate links. If you buy through them, {site} may earn a commission.",
    "The views expressed in this article are the author's own and do not necessarily reflect those of {site}.",
    "Comments are moderated. Those that are abusive or off topic will not be published. Please read our terms.",
    "© 2024 {site}. All rights reserved. This material may not be copied or redistributed without permission.",
    "Conținutul publicat de {site} este protejat de legea drepturilor de autor. Reproducerea este interzisă.",
    "Preluarea textelor de pe {site} se poate face doar în limita a 500 de semne, cu citarea sursei și link activ.",
    "Comentariile care conțin injurii sunt șterse de moderatori. Autorii răspund pentru ceea ce scriu pe site.",
)
BIOGRAPHIES = (
    "{name} is a senior reporter at {site}, covering courts and local government. She joined the paper in 2016.",
    "{name} writes about science and health for {site}. He is based in Leeds. Email him at desk@example.com.",
    "{name} is a freelance writer and editor whose work has appeared in many magazines. Follow her on Twitter.",
    "{name} covers business for {site}. Contact him at 555-0100, or find him on X @desk.",
    "{name} este jurnalist la {site} din 2015 și scrie despre educație. A absolvit Facultatea de Jurnalism.",
    "Si {name} ay reporter ng {site} mula pa noong 2018. Sundan siya sa Facebook.",
)
POINTERS = ("Citește și:", "BASAHIN:", "READ:", "Read more:", "Vezi și", "RELATED:", "")
PHOTO_CREDITS = ("Foto: Arhivă", "Photo: Getty Images", "(AP Photo/File)", "Sursa foto: Facebook", "© dpa", "", "")
