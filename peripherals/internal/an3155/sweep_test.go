//go:build sweep

package an3155

const noisySeeds = 6000
