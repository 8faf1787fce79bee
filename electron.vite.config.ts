import { readdirSync } from 'node:fs'
import { basename, resolve } from 'node:path'
import react from '@vitejs/plugin-react'
import { defineConfig } from 'electron-vite'

const fromRoot = (path: string) => resolve(import.meta.dirname, path)

/** Each `workers/<name>.worker.ts` is a process entry point, built to `out/main/<name>.worker.js`. */
const workers = Object.fromEntries(
  readdirSync(fromRoot('src-main/workers'))
    .filter((file) => file.endsWith('.worker.ts'))
    .map((file) => [basename(file, '.ts'), fromRoot(`src-main/workers/${file}`)]),
)

const license = { fileName: 'licenses.md' }

export default defineConfig({
  main: {
    build: {
      // The CLI and the workers run on plain Node, which may be older than Electron's.
      target: 'node20',
      license,
      // Node takes far longer over a package's many files than over one bundle, and each worker would pay for that.
      // They stay dependencies, since the example MCP server imports some as it runs.
      externalizeDeps: {
        exclude: ['zod', 'yaml', 'ajv', 'commander', '@modelcontextprotocol/sdk', '@bufbuild/protobuf', 'crc-32'],
      },
      rolldownOptions: {
        input: {
          desktop: fromRoot('src-main/hosts/desktop/main.ts'),
          cli: fromRoot('src-main/hosts/cli/main.ts'),
          library: fromRoot('src-main/hosts/library/main.ts'),
          ...workers,
        },
        // Without this, the library's exports would be dropped as unused.
        preserveEntrySignatures: 'exports-only',
      },
    },
  },
  preload: {
    build: {
      // A sandboxed preload script can only be CommonJS, and can require nothing but `electron`.
      externalizeDeps: false,
      rolldownOptions: {
        input: { preload: fromRoot('src-main/hosts/desktop/preload.ts') },
        output: { format: 'cjs', entryFileNames: '[name].cjs' },
      },
    },
  },
  renderer: {
    root: fromRoot('src-renderer'),
    resolve: { alias: { '@contract': fromRoot('src-main/contract') } },
    plugins: [react()],
    // The page loads from this computer's own disk, so one bundle costs nothing.
    build: {
      minify: true,
      license,
      chunkSizeWarningLimit: 2000,
      rolldownOptions: { input: fromRoot('src-renderer/index.html') },
    },
  },
})
