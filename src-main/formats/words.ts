/** Where words begin and end, for values that are copied from a prompt. */

const WORD_CHARACTER = /[\p{L}\p{N}\p{M}]/u
/** In these scripts a word may end anywhere, since no space parts it from the next word or from its particles. */
const UNSPACED = /[\p{scx=Han}\p{scx=Hira}\p{scx=Kana}\p{sc=Hang}\p{sc=Thai}\p{sc=Laoo}\p{sc=Khmr}\p{sc=Mymr}]/u

const joinsWord = (character = '') => WORD_CHARACTER.test(character) && !UNSPACED.test(character)

/** Whether whole words can start or end with the character `inside`, when `outside` is the one beyond it. */
export const isWordEdge = (outside: string | undefined, inside: string) =>
  inside.trim() !== '' && !(joinsWord(outside) && joinsWord(inside))

/** Whether `text` holds `part`, which must not be empty, as whole words. */
export function holdsWords(text: string, part: string): boolean {
  // A character may be two code units long.
  const firstOf = (units: string) => [...units.slice(0, 2)][0]
  const lastOf = (units: string) => [...units.slice(-2)].at(-1)
  for (let at = text.indexOf(part); at >= 0; at = text.indexOf(part, at + 1)) {
    const [before, after] = [lastOf(text.slice(0, at)), firstOf(text.slice(at + part.length))]
    if (isWordEdge(before, firstOf(part)!) && isWordEdge(after, lastOf(part)!)) return true
  }
  return false
}
