# Turns the Markdown that the docs use into a man page's body. A table becomes a list, since its
# cells are too long for a terminal. The document's title is dropped.

# Splitting is the one way to do this that every awk agrees on.
function replace(text, old, new,    at, done) {
    done = ""
    while ((at = index(text, old)) > 0) {
        done = done substr(text, 1, at - 1) new
        text = substr(text, at + length(old))
    }
    return done text
}

function literal(text) {
    return replace(replace(replace(text, "\\", "\\e"), "-", "\\-"), "'", "\\(aq")
}

function unlink(text,    link, label, target) {
    while (match(text, /\[[^]]*\]\([^)]*\)/)) {
        link = substr(text, RSTART, RLENGTH)
        label = substr(link, 2, index(link, "](") - 2)
        target = substr(link, length(label) + 4)
        sub(/[#)].*/, "", target)
        text = replace(text, link, target == "" ? label : label " (" target ")")
    }
    return text
}

function prose(text,    parts, count, i, done) {
    count = split(unlink(text), parts, "`")
    done = ""
    for (i = 1; i <= count; i++) {
        if (i % 2 == 0)
            done = done "\\fB" literal(parts[i]) "\\fR"
        else
            done = done replace(replace(parts[i], "\\", "\\e"), "**", "")
    }
    return done
}

function say(text) {
    print (text ~ /^\./ ? "\\&" : "") text
}

function enter(kind) {
    if (kind == block)
        return
    if (block == "code")
        print ".EE\n.RE"
    if ((kind == "code" || kind == "text") && block != "heading" && !follows_heading)
        print ".PP"
    if (kind == "code")
        print ".RS 4\n.EX"
    follows_heading = kind == "" && block == "heading"
    block = kind
}

function table_row(line,    cells, count, i) {
    count = split(replace(line, "\\|", "\001"), cells, / *\| */) - 1
    for (i = 2; i <= count; i++)
        cells[i] = prose(replace(cells[i], "\001", "|"))
    if (block != "table") {
        enter("table")
        for (i = 2; i <= count; i++)
            headings[i] = cells[i]
        return
    }
    print ".TP"
    say(cells[2])
    if (cells[count] != "")
        say(cells[count])
    for (i = 3; i < count; i++) {
        if (cells[i] != "")
            print (cells[count] != "" || i > 3 ? ".br\n" : "") headings[i] ": " cells[i]
    }
}

/^```/ { fenced = !fenced; enter(fenced ? "code" : ""); next }
fenced { say(literal($0)); next }
/^    / && (block == "" || block == "code") { enter("code"); say(literal(substr($0, 5))); next }
/^# / || /^!\[/ || /^\|[-| :]*$/ { next }
/^$/ { if (block != "") enter(""); next }
/^## / { enter("heading"); print ".SH " toupper(replace(substr($0, 4), "`", "")); next }
/^###+ / { enter("heading"); sub(/^#+ /, ""); print ".SS " prose($0); next }
/^\|/ { table_row($0); next }
/^- / { enter("list"); print ".IP \\(bu 2"; say(prose(substr($0, 3))); next }
/^[0-9]+\. / { enter("list"); print ".IP " $1 " 4"; sub(/^[^ ]* /, ""); say(prose($0)); next }
{ if (block != "list") enter("text"); sub(/^ +/, ""); say(prose($0)) }
END { enter("") }
