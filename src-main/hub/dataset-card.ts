/** Reads the subsets that a dataset declares under `configs`, in the YAML at the top of its README.md. */
import { posix } from 'node:path'
import { z } from 'zod'
import type { HubClient, HubFile } from './client'

/** Only this much of a card is read. The largest ones list thousands of subsets. */
const MAX_CARD_BYTES = 2 ** 22
const FRONT_MATTER = /^\s*---[ \t]*\r?\n(.*?)^---[ \t]*\r?$/ms

/** Matching takes time that grows steeply with the number of wildcards, and the patterns come from a stranger. */
export const Pattern = z
  .string()
  .max(1000)
  .refine((pattern) => pattern.split(/\*+/).length <= 7)
const Patterns = z.union([Pattern.transform((pattern) => [pattern]), z.array(Pattern)])

const Config = z.looseObject({
  config_name: z.string().default('default'),
  default: z.string().optional(),
  data_dir: z.string().default(''),
  description: z.unknown().optional(),
  version: z.unknown().optional(),
  features: z.unknown().optional(),
  data_files: z
    .union([
      Patterns.transform((path) => [{ split: 'train', path }]),
      z.array(z.object({ split: z.string(), path: Patterns })),
      z.record(z.string(), Patterns).transform((all) => Object.entries(all).map(([split, path]) => ({ split, path }))),
    ])
    .optional(),
})

export interface Subset {
  name: string
  isDefault: boolean
  /** The folder that holds its files, with a final slash. It is empty for the top of the repository. */
  folder: string
  /** Each split's patterns, from the top of the repository. Undefined if the splits follow from the files' names. */
  splits: Map<string, string[]> | undefined
  /** The card's options for the `datasets` library's own readers, such as `sep`. */
  options: string[]
}

export interface Card {
  subsets: Subset[]
  /** True if the card has YAML that could not be understood. */
  isBroken?: boolean
}

export async function parseCard(text: string): Promise<Card> {
  const found = FRONT_MATTER.exec(text)
  if (found?.index !== 0 || !/^configs:/m.test(found[1]!)) return { subsets: [] }
  const { parseDocument } = await import('yaml')
  // Every value is read as text, so that a subset named 1.0 or 2020 keeps its spelling.
  const document = parseDocument(found[1]!, { schema: 'failsafe', uniqueKeys: false })
  const parsed = document.errors.length === 0 && z.object({ configs: z.array(Config) }).safeParse(document.toJS()).data
  if (!parsed) return { subsets: [], isBroken: true }
  const subsets = parsed.configs.map((config): Subset => {
    const fromTop = (path: string) => posix.join('/', config.data_dir, path).slice(1)
    return {
      name: config.config_name,
      isDefault:
        parsed.configs.length === 1 || config.config_name === 'default' || /^true$/i.test(config.default ?? ''),
      folder: fromTop('/'),
      splits: config.data_files && new Map(config.data_files.map(({ split, path }) => [split, path.map(fromTop)])),
      options: Object.keys(config).filter((key) => !Object.hasOwn(Config.shape, key)),
    }
  })
  return { subsets }
}

export async function readCard(hub: HubClient, listed: HubFile[]): Promise<Card> {
  const file = listed.find(({ path, bytes }) => path === 'README.md' && bytes > 0)
  return parseCard(
    file ? new TextDecoder().decode(await hub.readStart(file, Math.min(file.bytes, MAX_CARD_BYTES))) : '',
  )
}
