import { z } from 'zod'
import { Mmproj } from './picture'

/** The quantizations that a model can be converted to. A GGUF file of any other type is used as it is. */
export const Quant = z.enum(['q4_0', 'q4_k_m', 'q8_0', 'f16', 'f32'])
export type Quant = z.infer<typeof Quant>

/** A model that has been added to the home. `path` is its GGUF file. */
export const Model = z.object({
  id: z.string(),
  name: z.string(),
  /** The hub repository or the path that it was added from. */
  source: z.string(),
  path: z.string(),
  /** True when the file is in Whetstone's own folder. A user's own GGUF is used in place and never deleted. */
  managed: z.boolean(),
  architecture: z.string(),
  quant: z.string(),
  parameters: z.number(),
  context_length: z.number(),
  bytes: z.number(),
  sha256: z.string(),
  created_at: z.iso.datetime(),
  /** Given for a model that can read pictures. */
  mmproj: Mmproj.optional(),
  /** Why a model that has a picture encoder reads only text here, and what to do about it. */
  mmproj_note: z.string().optional(),
  /** In a list of models, true for one whose file is not at `path` any more. */
  missing: z.literal(true).optional(),
})
export type Model = z.infer<typeof Model>

/** An estimate of the memory that training a model takes, and whether this machine has that much. */
export const Fit = z.object({ memory_bytes: z.number(), fits: z.boolean() })
export type Fit = z.infer<typeof Fit>

/** A model that the wizard offers to download. */
export const CatalogueEntry = Fit.extend({
  source: z.string(),
  name: z.string(),
  description: z.string(),
  licence: z.string(),
  parameters: z.number(),
  download_bytes: z.number(),
  /** Whether its published weights have been run in Whetstone. If not, only a tiny model of its architecture has. */
  real_weights: z.boolean(),
  /** True for a model that reads pictures. */
  vision: z.boolean().optional(),
  /** The memory of the smallest usual computer that can train it: 4, 8, 16 and so on. */
  computer_gb: z.number(),
})
export type CatalogueEntry = z.infer<typeof CatalogueEntry>

/** A model that a search found, or that another program on this computer holds. */
export const Offer = Fit.partial().extend({
  source: z.string(),
  name: z.string(),
  /** Where the model is: the program that holds it, or the form in which the hub has it. */
  place: z.string(),
  licence: z.string().optional(),
  parameters: z.number().optional(),
  bytes: z.number().optional(),
  /** Given for a model of the catalogue. */
  real_weights: z.boolean().optional(),
  /** True for a model that reads pictures. */
  vision: z.boolean().optional(),
  /** Why the model cannot be trained, or null when it can. */
  problem: z.string().nullable(),
  /** When there is a `problem`, the most similar model in the catalogue, as an alternative. */
  nearest: CatalogueEntry.pick({ source: true, name: true }).optional(),
})
export type Offer = z.infer<typeof Offer>
