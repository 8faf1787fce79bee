import js from '@eslint/js'
import { defineConfig } from 'eslint/config'
import reactHooks from 'eslint-plugin-react-hooks'
import globals from 'globals'
import typescript from 'typescript-eslint'

/** The folders of src-main. A folder may import only from those below it. */
const layers = [
  'hosts',
  'services',
  'store',
  'workers',
  'agents',
  'forecast',
  'training',
  'sampling',
  'models',
  'datasets',
  'tensor',
  'formats',
  'contract',
]

const folders = (names) => `^(\\.\\./)+(${names.join('|')})/`
const electron = { regex: '^electron(/|$)', message: 'Only hosts/desktop imports electron.' }
const sqlite = { regex: '^better-sqlite3', message: 'Only store/ opens SQLite.' }
const native = [
  { regex: '^(koffi|node-llama-cpp)(/|$)', message: 'Native code can abort, so it loads in workers only.' },
  {
    regex: folders(['workers', 'training', 'sampling', 'tensor']),
    message: 'This folder runs in a worker. Call it through the supervisor.',
  },
]

function restrict(files, patterns) {
  return { files: [files], rules: { 'no-restricted-imports': ['error', { patterns }] } }
}

const layerRules = layers.map((layer, index) => {
  const patterns = [electron]
  if (index > 0) patterns.push({ regex: folders(layers.slice(0, index)), message: 'Imports point down the layers.' })
  if (layer !== 'store') patterns.push(sqlite)
  if (index < layers.indexOf('workers')) patterns.push(...native)
  if (layer === 'contract') patterns.push({ regex: '^node:', message: 'The contract also runs in the renderer.' })
  return restrict(`src-main/${layer}/**`, patterns)
})

export default defineConfig(
  { ignores: ['out', 'dist', 'test-results'] },
  js.configs.recommended,
  { languageOptions: { globals: globals.node } },
  {
    files: ['src-main/**/*.ts', 'src-renderer/**/*.{ts,tsx}'],
    extends: [typescript.configs.recommendedTypeChecked],
    languageOptions: { parserOptions: { projectService: true } },
    rules: {
      '@typescript-eslint/switch-exhaustiveness-check': ['error', { considerDefaultExhaustiveForUnions: true }],
      '@typescript-eslint/no-unused-vars': ['error', { ignoreUsingDeclarations: true, ignoreRestSiblings: true }],
      // A promise returned without `await` outlives the `using` and `try` around it.
      '@typescript-eslint/return-await': ['error', 'error-handling-correctness-only'],
    },
  },
  {
    files: ['tests/**/*.ts', '*.config.ts'],
    extends: [typescript.configs.recommended],
    rules: { '@typescript-eslint/no-unused-vars': ['error', { ignoreUsingDeclarations: true }] },
  },
  { files: ['src-renderer/**/*.{ts,tsx}'], extends: [reactHooks.configs.flat.recommended] },
  layerRules,
  restrict('src-main/hosts/desktop/**', [sqlite, ...native]),
  restrict('src-renderer/**', [
    electron,
    { regex: '^node:|src-main/', message: 'The renderer imports nothing from the main process but @contract.' },
  ]),
)
