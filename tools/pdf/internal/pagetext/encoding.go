package pagetext

import (
	"strconv"
	"strings"
	"unicode/utf16"
	"unicode/utf8"

	"github.com/edgeclaw/edgeclaw/tools/pdf/internal/cos"
)

// The encodings of the standard's annex D, where they differ from Latin-1. They
// are constants, and not maps, so that they cost nothing until they are used.
const (
	winFrom128 = "€�‚ƒ„…†‡ˆ‰Š‹Œ�Ž��‘’“”•–—˜™š›œ�žŸ"
	macFrom128 = "ÄÅÇÉÑÖÜáàâäãåçéèêëíìîïñóòôöõúùûü†°¢£§•¶ß®©™´¨≠ÆØ∞±≤≥¥µ∂∑∏π∫ªºΩæø" +
		"¿¡¬√ƒ≈∆«»…\u00a0ÀÃÕŒœ–—“”‘’÷◊ÿŸ⁄€‹›ﬁﬂ‡·‚„‰ÂÊÁËÈÍÎÏÌÓÔ�ÒÚÛÙıˆ˜¯˘˙˚¸˝˛ˇ"
	standardFrom161 = "¡¢£⁄¥ƒ§¤'“«‹›ﬁﬂ�–†‡·�¶•‚„”»…‰�¿�`´ˆ˜¯˘˙¨�˚¸�˝˛ˇ—����������������Æ�ª����ŁØŒº�����æ���ı��łøœß����"
	symbolFrom32    = " !∀#∃%&∋()∗+,−./0123456789:;<=>?≅ΑΒΧΔΕΦΓΗΙϑΚΛΜΝΟΠΘΡΣΤΥςΩΞΨΖ[∴]⊥_�αβχδεφγηιϕκλµνοπθρστυϖωξψζ{|}∼"
	symbolFrom160   = "€ϒ′≤⁄∞ƒ♣♦♥♠↔←↑→↓°±″≥×∝∂•÷≠≡≈…��↵ℵℑℜ℘⊗⊕∅∩∪⊃⊇⊄⊂⊆∈∉∠∇���∏√⋅¬∧∨⇔⇐⇑⇒⇓◊⟨���∑�����������⟩∫⌠�⌡����������"

	glyphNames = " exclam=! quotedbl=\" numbersign=# dollar=$ percent=% ampersand=& quotesingle=' parenleft=( parenright=) " +
		"asterisk=* plus=+ comma=, hyphen=- period=. slash=/ zero=0 one=1 two=2 three=3 four=4 five=5 six=6 seven=7 " +
		"eight=8 nine=9 colon=: semicolon=; less=< equal== greater=> question=? at=@ bracketleft=[ backslash=\\ " +
		"bracketright=] asciicircum=^ underscore=_ grave=` braceleft={ bar=| braceright=} asciitilde=~ exclamdown=¡ " +
		"cent=¢ sterling=£ currency=¤ yen=¥ brokenbar=¦ section=§ dieresis=¨ copyright=© ordfeminine=ª guillemotleft=« " +
		"logicalnot=¬ registered=® macron=¯ degree=° plusminus=± twosuperior=² threesuperior=³ acute=´ mu=µ " +
		"paragraph=¶ periodcentered=· cedilla=¸ onesuperior=¹ ordmasculine=º guillemotright=» onequarter=¼ onehalf=½ " +
		"threequarters=¾ questiondown=¿ Agrave=À Aacute=Á Acircumflex=Â Atilde=Ã Adieresis=Ä Aring=Å AE=Æ Ccedilla=Ç " +
		"Egrave=È Eacute=É Ecircumflex=Ê Edieresis=Ë Igrave=Ì Iacute=Í Icircumflex=Î Idieresis=Ï Eth=Ð Ntilde=Ñ " +
		"Ograve=Ò Oacute=Ó Ocircumflex=Ô Otilde=Õ Odieresis=Ö multiply=× Oslash=Ø Ugrave=Ù Uacute=Ú Ucircumflex=Û " +
		"Udieresis=Ü Yacute=Ý Thorn=Þ germandbls=ß agrave=à aacute=á acircumflex=â atilde=ã adieresis=ä aring=å ae=æ " +
		"ccedilla=ç egrave=è eacute=é ecircumflex=ê edieresis=ë igrave=ì iacute=í icircumflex=î idieresis=ï eth=ð " +
		"ntilde=ñ ograve=ò oacute=ó ocircumflex=ô otilde=õ odieresis=ö divide=÷ oslash=ø ugrave=ù uacute=ú " +
		"ucircumflex=û udieresis=ü yacute=ý thorn=þ ydieresis=ÿ Aogonek=Ą aogonek=ą Cacute=Ć cacute=ć Ccaron=Č " +
		"ccaron=č Eogonek=Ę eogonek=ę Ecaron=Ě ecaron=ě Gbreve=Ğ gbreve=ğ Idotaccent=İ dotlessi=ı Lslash=Ł lslash=ł " +
		"Nacute=Ń nacute=ń Ohungarumlaut=Ő ohungarumlaut=ő OE=Œ oe=œ Rcaron=Ř rcaron=ř Sacute=Ś sacute=ś Scedilla=Ş " +
		"scedilla=ş Scaron=Š scaron=š Uring=Ů uring=ů Uhungarumlaut=Ű uhungarumlaut=ű Ydieresis=Ÿ Zacute=Ź zacute=ź " +
		"Zdotaccent=Ż zdotaccent=ż Zcaron=Ž zcaron=ž florin=ƒ circumflex=ˆ caron=ˇ breve=˘ dotaccent=˙ ring=˚ ogonek=˛ " +
		"tilde=˜ hungarumlaut=˝ Alpha=Α Beta=Β Gamma=Γ Delta=Δ Epsilon=Ε Zeta=Ζ Eta=Η Theta=Θ Iota=Ι Kappa=Κ Lambda=Λ " +
		"Mu=Μ Nu=Ν Xi=Ξ Omicron=Ο Pi=Π Rho=Ρ Sigma=Σ Tau=Τ Upsilon=Υ Phi=Φ Chi=Χ Psi=Ψ Omega=Ω alpha=α beta=β gamma=γ " +
		"delta=δ epsilon=ε zeta=ζ eta=η theta=θ iota=ι kappa=κ lambda=λ nu=ν xi=ξ omicron=ο pi=π rho=ρ sigma1=ς " +
		"sigma=σ tau=τ upsilon=υ phi=φ chi=χ psi=ψ omega=ω theta1=ϑ Upsilon1=ϒ phi1=ϕ omega1=ϖ endash=– emdash=— " +
		"quoteleft=‘ quoteright=’ quotesinglbase=‚ quotedblleft=“ quotedblright=” quotedblbase=„ dagger=† daggerdbl=‡ " +
		"bullet=• ellipsis=… perthousand=‰ minute=′ second=″ guilsinglleft=‹ guilsinglright=› fraction=⁄ Euro=€ " +
		"Ifraktur=ℑ weierstrass=℘ Rfraktur=ℜ trademark=™ aleph=ℵ arrowleft=← arrowup=↑ arrowright=→ arrowdown=↓ " +
		"arrowboth=↔ carriagereturn=↵ arrowdblleft=⇐ arrowdblup=⇑ arrowdblright=⇒ arrowdbldown=⇓ arrowdblboth=⇔ " +
		"universal=∀ partialdiff=∂ existential=∃ emptyset=∅ gradient=∇ element=∈ notelement=∉ suchthat=∋ product=∏ " +
		"summation=∑ minus=− asteriskmath=∗ radical=√ proportional=∝ infinity=∞ angle=∠ logicaland=∧ logicalor=∨ " +
		"intersection=∩ union=∪ integral=∫ therefore=∴ similar=∼ congruent=≅ approxequal=≈ notequal=≠ equivalence=≡ " +
		"lessequal=≤ greaterequal=≥ propersubset=⊂ propersuperset=⊃ notsubset=⊄ reflexsubset=⊆ reflexsuperset=⊇ " +
		"circleplus=⊕ circlemultiply=⊗ perpendicular=⊥ dotmath=⋅ integraltp=⌠ integralbt=⌡ lozenge=◊ spade=♠ club=♣ " +
		"heart=♥ diamond=♦ angleleft=⟨ angleright=⟩ ff=ﬀ fi=ﬁ fl=ﬂ ffi=ﬃ ffl=ﬄ "
)

// The widths of ASCII in the fonts that a file may use without describing them.
const (
	sansWidths = "278 278 355 556 556 889 667 222 333 333 389 584 278 333 278 278 556 556 556 556 556 556 556 556 556 556 278 " +
		"278 584 584 584 556 1015 667 667 722 722 667 611 778 722 278 500 667 556 833 722 778 667 778 722 667 611 722 " +
		"667 944 667 667 611 278 278 278 469 556 222 556 556 500 556 556 278 556 556 222 222 500 222 833 556 556 556 " +
		"556 333 500 278 556 500 722 500 500 500 334 260 334 584"
	sansBoldWidths = "278 333 474 556 556 889 722 278 333 333 389 584 278 333 278 278 556 556 556 556 556 556 556 556 556 556 333 " +
		"333 584 584 584 611 975 722 722 722 722 667 611 778 722 278 556 722 611 833 722 778 667 778 722 667 611 722 " +
		"667 944 667 667 611 333 278 333 584 556 278 556 611 556 611 556 333 611 611 278 278 556 278 889 611 611 611 " +
		"611 389 556 333 611 556 778 556 556 500 389 280 389 584"
	serifWidths = "250 333 408 500 500 833 778 333 333 333 500 564 250 333 250 278 500 500 500 500 500 500 500 500 500 500 278 " +
		"278 564 564 564 444 921 722 667 667 722 611 556 722 722 333 389 722 611 889 722 722 556 722 667 556 611 722 " +
		"722 944 722 722 611 333 278 333 469 500 333 444 500 444 500 444 333 500 500 278 278 500 278 778 500 500 500 " +
		"500 333 389 278 500 500 722 500 500 444 480 200 480 541"
	serifBoldWidths = "250 333 555 500 500 1000 833 333 333 333 500 570 250 333 250 278 500 500 500 500 500 500 500 500 500 500 333 " +
		"333 570 570 570 500 930 722 667 722 722 667 611 778 778 389 500 778 667 944 722 778 611 778 722 556 667 722 " +
		"722 1000 722 722 667 333 278 333 581 500 333 500 556 444 556 444 333 500 556 278 333 556 278 833 556 500 556 " +
		"556 444 389 333 556 500 722 500 500 444 394 220 394 520"
	serifItalicWidths = "250 333 420 500 500 833 778 333 333 333 500 675 250 333 250 278 500 500 500 500 500 500 500 500 500 500 333 " +
		"333 675 675 675 500 920 611 611 667 722 611 611 722 722 333 444 667 556 833 667 722 611 722 611 500 556 722 " +
		"611 833 611 556 556 389 278 389 422 500 333 500 500 444 500 444 278 500 500 278 278 444 278 722 500 500 500 " +
		"500 389 389 278 500 444 667 444 444 389 400 275 400 541"
)

func baseEncoding(name cos.Name) *[256]string {
	var table [256]string
	for code := ' '; code < 256; code++ {
		table[code] = string(code)
	}
	set := func(code int, characters string) {
		for _, r := range characters {
			table[code] = string(r)
			code++
		}
	}
	switch name {
	case "WinAnsiEncoding":
		set(127, "•"+winFrom128)
	case "MacRomanEncoding":
		set(128, macFrom128)
	case "Symbol":
		set(32, symbolFrom32)
		set(160, symbolFrom160)
	default:
		set('\'', "’")
		set('`', "‘")
		set(161, standardFrom161)
	}
	return &table
}

// glyphText reads a glyph's name, such as "mu", "f_i", "one.oldstyle" or "uni03A9".
func glyphText(name string) (text string) {
	name, _, _ = strings.Cut(name, ".")
	for part := range strings.SplitSeq(name, "_") {
		_, listed, ok := strings.Cut(glyphNames, " "+part+"=")
		number, err := strconv.ParseUint(strings.TrimPrefix(strings.TrimPrefix(part, "u"), "ni"), 16, 21)
		switch {
		case ok:
			r, _ := utf8.DecodeRuneInString(listed)
			text += string(r)
		case part == "space":
			text += " "
		case len(part) == 1:
			text += part
		case err == nil && len(part) >= 5 && part[0] == 'u':
			text += string(rune(number))
		}
	}
	return text
}

func standardWidth(font, text string) (width float64) {
	widths := sansWidths
	switch serif, bold := strings.Contains(font, "Times"), strings.Contains(font, "Bold"); {
	case strings.Contains(font, "Courier"):
		return 0.6
	case serif && bold:
		widths = serifBoldWidths
	case serif && strings.Contains(font, "Italic"):
		widths = serifItalicWidths
	case serif:
		widths = serifWidths
	case bold:
		widths = sansBoldWidths
	}
	table := strings.Fields(widths)
	for _, r := range text {
		if r < ' ' || r > '~' {
			r = 'n'
		}
		thousandths, _ := strconv.Atoi(table[r-' '])
		width += float64(thousandths) / 1000
	}
	return width
}

// textString decodes a string that is text by itself, with no font.
func textString(raw string) string {
	if wide, ok := strings.CutPrefix(raw, "\xfe\xff"); ok {
		return fromUTF16(wide, 0)
	}
	if narrow, ok := strings.CutPrefix(raw, "\xef\xbb\xbf"); ok {
		return narrow
	}
	runes := make([]rune, len(raw))
	for i := range runes {
		runes[i] = rune(raw[i])
	}
	return string(runes)
}

// fromUTF16 decodes big-endian text, with step added to its last unit.
func fromUTF16(raw string, step int) string {
	var units []uint16
	for ; raw != ""; raw = raw[min(2, len(raw)):] {
		units = append(units, uint16(cos.BigEndian(raw[:min(2, len(raw))])))
	}
	if len(units) > 0 {
		units[len(units)-1] += uint16(step)
	}
	return string(utf16.Decode(units))
}
