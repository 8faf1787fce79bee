import { type Diagnostic, PositionEncoding, Workspace } from '@astral-sh/ruff-wasm-nodejs'

const ruff = new Workspace({ lint: { select: ['E4', 'E7', 'E9', 'F'] } }, PositionEncoding.Utf16)

/** Returns Ruff's findings, one line each. Suppression comments such as `noqa` are ignored. */
export function lint(code: string): string[] {
  const unsilenced = code.replace(/noqa|ruff\s*:/gi, (word) => '_'.repeat(word.length))
  const findings = ruff.check(unsilenced) as Diagnostic[]
  return findings.map(({ start_location, code: rule, message }) => `Line ${start_location.row}: ${rule} ${message}`)
}
