/** Quotes one argument for this platform's usual shell. */
export function quote(argument: string, platform = process.platform): string {
  if (/^[\w./:-]+$/.test(argument)) return argument
  return platform === 'win32' ? `"${argument.replaceAll('"', '\\"')}"` : `'${argument.replaceAll("'", `'\\''`)}'`
}
