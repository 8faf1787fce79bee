import { WhetstoneError } from '../../contract/errors'
import { quoted } from '../../formats/row-problem'
import { SAVE_AS_UTF8 } from '../../formats/text'

/** UTF-8's accents and punctuation as Windows-1252 shows them, as in "cafÃ©". */
const MISREAD_UTF8 = /[ÂÃÄÅ][\u00a0-¿]|[âïð][^\0-\x7f]{2}/g
/** Western accents stand alone among plain letters, while the bytes of other alphabets come in runs. */
const RUN = /[^\0-\x7f](?=[¡-ÿ]{2}|[^\0-\x7f]{3})/g

/** Refuses text that was read as Windows-1252 and came out garbled. Otherwise, returns a note for the user. */
export function checkWesternText(name: string, text: string): string {
  const count = (pattern: RegExp) => text.match(pattern)?.length ?? 0
  const accents = count(/[^\0-\x7f]/g)
  const example = quoted(/[^\s,;"]{0,20}[^\0-\x7f][^\s,;"]{0,20}/.exec(text)?.[0] ?? '')
  // Five bytes mean nothing in Windows-1252, and are decoded as the replacement character.
  if (!text.includes('\ufffd') && 20 * count(MISREAD_UTF8) < accents && 3 * count(RUN) < accents)
    return `${name} is not UTF-8, and is read as Windows-1252. If ${example} looks wrong, save it as UTF-8.`
  const message = `${name} is not valid UTF-8, and would be read as ${example}: it is in another encoding, or damaged.`
  throw new WhetstoneError('unreadable_file', message, SAVE_AS_UTF8)
}
