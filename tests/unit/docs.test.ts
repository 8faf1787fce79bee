import { existsSync, readdirSync, readFileSync } from 'node:fs'
import { posix, sep } from 'node:path'
import { describe, expect, test } from 'vitest'
import { tables } from '../../scripts/recipe-reference.js'
import { Failure, isBadInput } from '../../src-main/contract/errors'
import { parseRecipe, unusedKeyWarnings } from '../../src-main/contract/recipe-rules'
import { installedPath } from '../../src-main/formats/installation'
import { readRecipe } from '../../src-main/hosts/cli/recipe-file'
import { withBuiltInTasks } from '../../src-main/services/agents/built-in'
import { commandsOf, newProgram } from '../support/commands'

const docs = readdirSync(installedPath('docs')).filter((name) => name.endsWith('.md'))
const pages = ['README.md', ...docs.map((name) => `docs/${name}`)]

const read = (page: string) => readFileSync(installedPath(page), 'utf8')
/** The first capture group of each match. */
const captures = (text: string, pattern: RegExp) => [...text.matchAll(pattern)].map((match) => match[1]!)
const withoutCodeBlocks = (markdown: string) => markdown.replace(/^```[^]*?^```/gm, '')
const inlineCode = (markdown: string) => captures(withoutCodeBlocks(markdown), /`([^`]+)`/g)

/** The lines of the code blocks that are marked as `language`. */
function codeLines(markdown: string, language: string): string[] {
  const blocks = captures(markdown, new RegExp(`^\`\`\`${language}\n([^]*?)\n\`\`\``, 'gm'))
  return blocks.flatMap((block) => block.split('\n'))
}

/** The cells of each table row that starts with code. */
function rowsOf(markdown: string): string[][] {
  const rows = markdown.split('\n').filter((line) => line.startsWith('| `'))
  return rows.map((row) =>
    row
      .split('|')
      .slice(1, -1)
      .map((cell) => cell.trim()),
  )
}

/** The title and the text of each section whose heading starts with `marker`, such as `##`. */
function sectionsOf(markdown: string, marker: string): [title: string, text: string][] {
  const [, ...sections] = markdown.split(`\n${marker} `)
  return sections.map((section) => [section.slice(0, section.indexOf('\n')), section])
}

/** The arguments of each `whetstone` command in a page's shell blocks, up to any pipe, redirection or comment. */
function examplesOf(markdown: string): string[][] {
  return codeLines(markdown, 'sh').flatMap((line) => {
    const words = captures(line.replace(/(^| )#.*/, ''), /((?:"[^"]*"|'[^']*'|\S)+)/g)
    if (!words.includes('whetstone')) return []
    const args = words.slice(words.indexOf('whetstone') + 1)
    const end = args.findIndex((word) => /^[|<>]/.test(word))
    return [args.slice(0, end < 0 ? undefined : end).map((word) => word.replace(/["']/g, ''))]
  })
}

/** Parses arguments with the real parser, and returns the name of the command that they would run. Nothing is run. */
function commandRunBy(args: string[]): string | undefined {
  const program = newProgram()
  let chosen: string | undefined
  for (const [name, command] of commandsOf(program)) command.action(() => void (chosen = name))
  program.parse(args, { from: 'user' })
  return chosen
}

test('docs/recipe.md is what `npm run docs` writes from the schema', () => {
  expect(rowsOf(read('docs/recipe.md'))).toEqual(tables.flat())
})

describe('docs/cli.md', () => {
  const chapters = new Map(sectionsOf(read('docs/cli.md'), '##'))
  const sections = sectionsOf(chapters.get('Commands')!, '###')
  const commands = commandsOf(newProgram())
  const optionsIn = (markdown: string) => captures(markdown, /^\| `(--[a-z-]+)/gm)

  test('has one section for each command, and no other', () => {
    expect(sections.map(([name]) => name).sort()).toEqual(commands.map(([name]) => name).sort())
  })

  test.each(commands)('gives the usage, the options and an example of `%s`', (name, command) => {
    const section = new Map(sections).get(name) ?? ''
    const shared = section.includes('(#options-for-reading-data)') ? chapters.get('Options for reading data')! : ''
    expect(optionsIn(section + shared).sort()).toEqual(command.options.map(({ long }) => long).sort())

    // The page chooses its own names for placeholders, so each is compared as X.
    const usage = [
      `whetstone ${name}`,
      ...command.registeredArguments.map(({ required, variadic }) => {
        const placeholder = variadic ? 'X...' : 'X'
        return required ? placeholder : `[${placeholder}]`
      }),
      ...command.options.filter(({ mandatory }) => mandatory).map(({ long }) => `${long} X`),
      ...(command.options.some(({ mandatory }) => !mandatory) ? ['[options]'] : []),
    ]
    expect(codeLines(section, 'text').map((line) => line.replace(/[A-Z]+/g, 'X'))).toEqual([usage.join(' ')])
    expect(examplesOf(section).map(commandRunBy)).toContain(name)
  })

  test.each([1, 2])('lists exactly the error codes of exit status %i', (status) => {
    const codes = Failure.shape.code.options.filter(
      (code) => (isBadInput({ code, message: '', hint: '' }) ? 2 : 1) === status,
    )
    const paragraphs = chapters.get('Errors')!.split('\n\n')
    const listed = paragraphs.find((paragraph) => paragraph.startsWith(`Codes with status ${status}:`))!
    expect(inlineCode(listed).sort()).toEqual(codes.sort())
  })
})

/** The anchors that GitHub gives a page's headings. */
function anchorsOf(markdown: string): string[] {
  return captures(withoutCodeBlocks(markdown), /^#+ (.+)/gm).map((heading) =>
    heading
      .toLowerCase()
      .replace(/[^\p{L}\p{N} _-]/gu, '')
      .replaceAll(' ', '-'),
  )
}

const SOURCE_FOLDERS = ['.ci', '.github', 'docs', 'resources', 'scripts', 'src-main', 'src-renderer', 'tests']

/** Paths that the docs quote and that are not in the repository. */
const NOT_SOURCE = [
  // Folders of the home.
  /^(compared|downloads|exports|locks|logs|mcp|runs|scratch|uploads|window)\/$/,
  /^(runs\/<run>|pictures\/(files|features))\//,
  // Build output, and the command inside a packaged app.
  /^(dist|node_modules|out|resources\/bin)\//,
  // The benchmark's data, under WHETSTONE_SHARED.
  /^jobs\//,
  // The prefixes of TensorBoard's tags.
  /^(held_out|train)\/$/,
]

/** Every file and folder of the source, each with a leading slash. */
const sourcePaths = [
  ...readdirSync(installedPath()),
  ...SOURCE_FOLDERS.flatMap((folder) =>
    readdirSync(installedPath(folder), { recursive: true, encoding: 'utf8' }).map((path) => `${folder}/${path}`),
  ),
].map((path) => `/${path.replaceAll(sep, '/')}`)

/** Whether inline code names a folder, a file of code, or anything under a top-level folder of the source. */
function isSourcePath(text: string): boolean {
  if (!/^\.?\w[\w./<>*-]*$/.test(text) || NOT_SOURCE.some((pattern) => pattern.test(text))) return false
  return /\w(\/|\.(tsx?|js|c|h|py))$/.test(text) || SOURCE_FOLDERS.some((folder) => text.startsWith(`${folder}/`))
}

/**
 * A page may leave out leading folders, as in `tensor/tape.ts`. Of a path with a placeholder, such as
 * `workers/<name>.worker.ts`, only the folders before the placeholder have to exist.
 */
function sourceExists(path: string): boolean {
  const fixed = path.replace(/[^/]*[<*].*/, '').replace(/\/$/, '')
  return sourcePaths.some((source) => source.endsWith(`/${fixed}`))
}

describe.each(pages)('%s', (page) => {
  const markdown = read(page)

  test('has only examples that the command line accepts', () => {
    for (const args of examplesOf(markdown)) expect(() => commandRunBy(args), args.join(' ')).not.toThrow()
  })

  test('has no broken relative link or anchor', () => {
    const links = captures(withoutCodeBlocks(markdown), /\]\(([^)\s]+)\)/g).filter((link) => !/^[a-z]+:/.test(link))
    const broken = links.filter((link) => {
      const [path, anchor] = link.split('#')
      const target = path ? posix.join(posix.dirname(page), path) : page
      return !existsSync(installedPath(target)) || (anchor !== undefined && !anchorsOf(read(target)).includes(anchor))
    })
    expect(broken).toEqual([])
  })

  test('quotes only source paths that exist', () => {
    expect(inlineCode(markdown).filter((text) => isSourcePath(text) && !sourceExists(text))).toEqual([])
  })
})

test.each(readdirSync(installedPath('resources/recipes')))(
  '%s is a valid recipe, whose data is there',
  async (name) => {
    const fields = withBuiltInTasks(await readRecipe(installedPath('resources/recipes', name), []))
    const isSimulated = fields.method === 'forecast' && fields.data === undefined
    const recipe = parseRecipe(isSimulated ? { ...fields, data: 'made at first use' } : fields)
    if (!isSimulated) expect(readFileSync(recipe.data).length).toBeGreaterThan(0)
    expect(unusedKeyWarnings(recipe)).toEqual([])
  },
)
