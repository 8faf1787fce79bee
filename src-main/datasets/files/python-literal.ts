/** pandas writes a list into a CSV cell as Python prints it, with single quotes. */

const TOKEN = /'((?:[^'\\]|\\[^])*)'|"((?:[^"\\]|\\[^])*)"|\b(?:None|True|False)\b|\}\s+(?=\{)/g
const ESCAPE = /\\(x[\da-f]{2}|u[\da-f]{4}|U00(?:0[\da-f]|10)[\da-f]{4}|[^])/gi
const letters: Record<string, string> = { n: '\n', r: '\r', t: '\t' }
const words: Record<string, string> = { None: 'null', True: 'true', False: 'false' }
/** The regex engine keeps a backtracking entry for each character of a string, so longer cells are not converted. */
const MAX_LENGTH = 2 ** 20

/**
 * Converts Python's repr of a list of dictionaries to JSON, and returns undefined for other text. It also accepts
 * NumPy's repr, which has no commas between the items.
 */
export function pythonToJson(text: string): string | undefined {
  if (text.length > MAX_LENGTH || !/^\s*\[\s*[{[]\s*'/.test(text)) return undefined
  return text.replace(TOKEN, (token, single?: string, double?: string) => {
    const written = single ?? double
    if (written === undefined) return words[token] ?? '},'
    return JSON.stringify(
      written.replace(ESCAPE, (_, code: string) =>
        code.length > 1 ? String.fromCodePoint(parseInt(code.slice(1), 16)) : (letters[code] ?? code),
      ),
    )
  })
}
