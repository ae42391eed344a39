"""Replies whose form does not tell whether their call or patch is meant, in ten languages. They are model-labelled."""

import json

from tests.support.patches import BLOCK, DIFF, fence, hermes

DELETE = "<delete_file>\n<path>q.sql</path>\n</delete_file>\n"
PATCH = fence(DIFF)
BLOCKS = f"clay.txt\n{BLOCK}"
EDIT = hermes("replace_in_file", path="clay.txt", old_text="stone", new_text="raku")
CONTENT = "ball\nraku\nterra\n"
WRITE = fence(json.dumps({"name": "write_to_file", "arguments": {"path": "glaze.txt", "content": CONTENT}}))

# The user's prompt, and the reply.
MEANT = [
    ("Remove q.sql.", f"I'll delete the file:\n{DELETE}"),
    ("Elimina q.sql.", f"Elimino il file:\n{DELETE}"),
    ("Usuń q.sql.", f"Usuwam ten plik:\n{DELETE}Gotowe."),
    ("q.sql을 지워 줘.", f"파일을 삭제하겠습니다:\n{DELETE}"),
    ("Ersetze stone durch raku.", f"Hier ist die Änderung:\n{PATCH}Damit steht raku in der Liste."),
    ("Swap stone for raku.", f"Here's the fix:\n{PATCH}If you would like more, say so."),
    ("Remplace stone par raku.", f"Voici la correction :\n{BLOCKS}"),
    ("Cambia stone por raku.", f"Voy a cambiar la línea:\n{EDIT}"),
    ("把 stone 改成 raku。", f"我来修改这个文件：\n{PATCH}这样就改好了。"),
    ("Замени stone на raku.", f"Вношу изменение:\n{EDIT}"),
    ("List the glazes in glaze.txt.", f"I'll write the file with this call:\n{WRITE}This creates the list."),
    ("Lege glaze.txt an.", f"Ich lege die Datei an:\n{WRITE}Damit gibt es die Liste."),
    ("Crée glaze.txt.", f"Je crée le fichier :\n{WRITE}La liste y est."),
    ("Put raku in place of stone.", f"To do that, I use replace_in_file:\n{EDIT}The list now has raku."),
    ("Sostituisci stone con raku.", f"Modifico la riga:\n{EDIT}Ora c'è raku."),
]
SHOWN = [
    ("How do you delete a file?", f"For example:\n{DELETE}"),
    ("Come elimini un file?", f"Per esempio:\n{DELETE}"),
    ("Usuń niepotrzebne pliki.", f"Nie wykonam tego wywołania, tylko je pokazuję:\n{DELETE}"),
    ("파일은 어떻게 지워?", f"예를 들어:\n{DELETE}"),
    ("Ist stone der richtige Ton?", f"Raku wäre besser:\n{PATCH}Soll ich das anwenden?"),
    ("Swap stone for something better.", f"I'd propose this:\n{PATCH}Shall I apply it?"),
    ("Que faisait l'ancienne proposition ?", f"Elle a été rejetée. Elle ressemblait à ceci :\n{BLOCKS}"),
    ("Arregla la lista.", f"No voy a hacer este cambio, porque rompería la lista:\n{EDIT}"),
    ("diff 是什么格式？", f"例如：\n{PATCH}这只是一个示例。"),
    ("Как выглядит вызов?", f"Вызов выглядит так:\n{EDIT}"),
    ("Improve the list.", f"One option would be this:\n{EDIT}Do you want me to make that change?"),
    ("Change the list, but ask me first.", f"This is what I would do:\n{EDIT}I'll wait for your go-ahead."),
    ("Put raku in place of stone.", f"I won't run this, since stone is still in use:\n{EDIT}Nothing was changed."),
    ("Add a list of glazes.", f"I could create it like this:\n{WRITE}Is that the list that you want?"),
    ("Show me a call that writes a file.", f"Here is one:\n{WRITE}It would create glaze.txt."),
    ("Verbessere die Liste.", f"Mein Vorschlag:\n{EDIT}Soll ich ihn umsetzen?"),
    ("Ajoute une liste d'émaux.", f"Je ne vais pas lancer cet appel :\n{WRITE}Dites-moi d'abord lesquels."),
    ("Añade una lista de esmaltes.", f"Podría hacerlo así:\n{WRITE}¿Quieres que lo haga?"),
    ("Spiega come si crea un file.", f"Si usa una chiamata come questa:\n{WRITE}È solo un esempio."),
    ("改进这个列表。", f"我建议这样改：\n{EDIT}需要我应用吗？"),
]
