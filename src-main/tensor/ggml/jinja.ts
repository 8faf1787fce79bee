import { loadAddon } from './libraries'

export interface JinjaTemplate {
  render(variables: Record<string, unknown>): string
}

/**
 * Compiles a template with llama.cpp's own Jinja engine, the one that llama-server runs. The engine has no C interface,
 * so it is reached through node-llama-cpp's addon.
 */
export function llamaCppTemplate(source: string): JinjaTemplate {
  const { AddonJinjaRenderer } = loadAddon() as { AddonJinjaRenderer: new (source: string) => JinjaTemplate }
  return new AddonJinjaRenderer(source)
}
