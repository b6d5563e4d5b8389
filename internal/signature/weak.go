package signature

import (
	"crypto/ecdh"
	"math/big"
	"slices"
)

// isWeak reports whether a public key is a point of small order, such as all zeros.
// Ed25519 accepts forged signatures under those. X25519 refuses the same points,
// and u = (1+y)/(1-y) carries one over to its curve.
func isWeak(public []byte) bool {
	one := big.NewInt(1)
	prime := new(big.Int).Sub(new(big.Int).Lsh(one, 255), big.NewInt(19))
	bigEndian := slices.Clone(public)
	slices.Reverse(bigEndian)
	bigEndian[0] &= 0x7f // the sign of x
	y := new(big.Int).SetBytes(bigEndian)
	u := new(big.Int).Sub(one, y)
	if u.ModInverse(u.Mod(u, prime), prime) == nil {
		return true
	}
	coordinate := u.Mul(u, y.Add(y, one)).Mod(u, prime).FillBytes(bigEndian)
	slices.Reverse(coordinate)
	point, err := ecdh.X25519().NewPublicKey(coordinate)
	if err != nil {
		return true
	}
	scalar, err := ecdh.X25519().NewPrivateKey(public) // any will do: each is made a multiple of 8
	if err == nil {
		_, err = scalar.ECDH(point)
	}
	return err != nil
}
