import type { Run } from '@contract/run'

/** Line colours, by their names in tokens.css. Their count limits the overlay, as more would be hard to tell apart. */
export const colours = ['accent', 'second', 'third', 'fourth', 'ink']

/**
 * Returns a label for each run. Duplicate names are numbered, because runs are named after their data file by default.
 */
export function labelsOf(runs: Run[]): string[] {
  return runs.map(({ name }, index) =>
    runs.filter((other) => other.name === name).length > 1 ? `${name} (${index + 1})` : name,
  )
}

/** Gives each run of a page its label and its colour. */
export type Legend = (run: Run) => { label: string; colour: string }

export function legendOf(runs: Run[]): Legend {
  const labels = labelsOf(runs)
  return (run) => ({ label: labels[runs.indexOf(run)]!, colour: colours[runs.indexOf(run)]! })
}
