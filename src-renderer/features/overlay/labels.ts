import type { Run } from '@contract/run'

/** In tokens.css. No more runs than this can be told apart on one chart. */
export const colours = ['accent', 'second', 'third', 'fourth', 'ink']

/** Runs on one file have the same name until they are renamed. */
export function labelsOf(runs: Run[]): string[] {
  return runs.map(({ name }, index) =>
    runs.filter((other) => other.name === name).length > 1 ? `${name} (${index + 1})` : name,
  )
}
