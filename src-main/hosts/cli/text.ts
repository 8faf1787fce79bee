/** Formats values for display in a terminal. */

/** Control characters other than tab and line feed, and Unicode's bidirectional overrides and isolates. */
// eslint-disable-next-line no-control-regex
const UNSAFE = /[\u0000-\u0008\u000b-\u001f\u007f-\u009f\u202a-\u202e\u2066-\u2069]/g

/** Replaces the characters that a terminal would interpret with `\uXXXX` escapes. Escaped JSON keeps its meaning. */
export function escapeControls(text: string): string {
  const spell = (character: string) => `\\u${character.charCodeAt(0).toString(16).padStart(4, '0')}`
  return text.replaceAll('\r\n', '\n').replace(UNSAFE, spell)
}

/** Collapses text to one line, and truncates it to `width` characters. */
export function oneLine(text: string, width = Infinity): string {
  const letters = [...escapeControls(text.slice(0, width * 8).replace(/\s+/g, ' ')).trim()]
  return letters.length > width ? `${letters.slice(0, width - 1).join('')}…` : letters.join('')
}

/** Lays rows out in columns, each as wide as its widest cell. A row whose last cell is null is left out. */
export function table(rows: (string | null)[][]): string {
  const cells = rows.filter((row) => row.at(-1) !== null).map((row) => row.map((cell) => oneLine(cell ?? '')))
  const widths = cells[0]?.map((_, column) => Math.max(...cells.map((row) => row[column]?.length ?? 0))) ?? []
  const line = (row: string[]) => row.map((cell, column) => cell.padEnd(widths[column] ?? 0)).join('  ')
  return cells.map((row) => line(row).trimEnd()).join('\n')
}

/** Formats a count with thousands separators. It avoids `Intl`, which would add megabytes to a run's peak memory. */
export function count(value: number, noun?: string): string {
  const digits = String(Math.round(value)).replace(/\B(?=(\d{3})+$)/g, ',')
  return noun ? `${digits} ${noun}${value === 1 ? '' : 's'}` : digits
}

export function size(bytes: number): string {
  if (bytes < 2 ** 20) return `${Math.ceil(bytes / 2 ** 10)} kB`
  const megabytes = bytes / 2 ** 20
  return megabytes < 1000 ? `${megabytes.toFixed(megabytes < 10 ? 1 : 0)} MB` : `${(megabytes / 1024).toFixed(1)} GB`
}

export function duration(seconds: number): string {
  const whole = Math.round(seconds)
  if (whole < 1) return 'under 1 s'
  if (whole < 60) return `${whole} s`
  if (whole < 3600) return `${Math.floor(whole / 60)} min ${whole % 60} s`
  return `${Math.floor(whole / 3600)} h ${Math.floor((whole % 3600) / 60)} min`
}

export function loss(value: number | null): string {
  if (value === null) return 'skipped'
  return value > 0 && value < 0.01 ? value.toPrecision(3) : value.toFixed(3)
}

/** Formats a time as `YYYY-MM-DD HH:MM`, in the local time zone. */
export function localTime(iso: string): string {
  const date = new Date(iso)
  return new Date(date.getTime() - date.getTimezoneOffset() * 60_000).toISOString().slice(0, 16).replace('T', ' ')
}
