package cos

import (
	"bufio"
	"bytes"
	"crypto/aes"
	"crypto/cipher"
	"crypto/md5"
	"crypto/rc4"
	"crypto/sha256"
	"crypto/sha512"
	"encoding/binary"
	"io"
	"slices"
)

// emptyPassword is the padding that the standard security handler adds to a password.
const emptyPassword = "\x28\xbf\x4e\x5e\x4e\x75\x8a\x41\x64\x00\x4e\x56\xff\xfa\x01\x08" +
	"\x2e\x2e\x00\xb6\xd0\x68\x3e\x80\x2f\x0c\xa9\xfe\x64\x53\x69\x7a"

// crypt decrypts streams. Strings outside them hold no page's text.
type crypt struct {
	key    []byte
	method Name
}

// unlock finds the key of a file whose user password is empty.
func (f *File) unlock() {
	if f.trailer["Encrypt"] == nil {
		return
	}
	dict := f.Dict(f.trailer["Encrypt"])
	if f.Name(dict["Filter"]) != "Standard" {
		fail(ErrEncrypted, "it needs a certificate or a vendor's plug-in")
	}
	version, revision := f.Int(dict["V"]), f.Int(dict["R"])
	c, length := &crypt{method: "V2"}, min(max(f.Int(dict["Length"])/8, 5), 16)
	if version >= 4 {
		c.method, length = f.Name(f.Dict(f.Dict(dict["CF"])[f.Name(dict["StmF"])])["CFM"]), 16
	}
	if revision >= 5 {
		c.key = modernKey(revision, []byte(as[string](f, dict["U"])), []byte(as[string](f, dict["UE"])))
	} else {
		c.key = f.legacyKey(dict, revision, length)
	}
	if c.key == nil && f.trailer["ID"] == nil && revision < 5 {
		fail(ErrDamaged, "it is encrypted, and its end, which has part of the key, is missing")
	}
	if c.key == nil {
		fail(ErrEncrypted, "it needs a password")
	}
	f.crypt = c
}

func md5Of(parts ...[]byte) []byte {
	sum := md5.Sum(slices.Concat(parts...))
	return sum[:]
}

// legacyKey is the standard's algorithms 2, 4 and 5.
func (f *File) legacyKey(dict Dict, revision, length int) []byte {
	var id []byte
	if ids := f.Array(f.trailer["ID"]); len(ids) > 0 {
		id = []byte(as[string](f, ids[0]))
	}
	owner := as[string](f, dict["O"])
	seed := binary.LittleEndian.AppendUint32([]byte(emptyPassword+owner[:min(len(owner), 32)]), uint32(int64(f.Number(dict["P"]))))
	seed = append(seed, id...)
	if revision >= 4 && f.Resolve(dict["EncryptMetadata"]) == false {
		seed = append(seed, 0xff, 0xff, 0xff, 0xff)
	}
	key, proof, rounds := md5Of(seed)[:5], []byte(emptyPassword), 1
	if revision >= 3 {
		key, proof, rounds = md5Of(seed)[:length], md5Of(proof, id), 20
		for range 50 {
			key = md5Of(key)[:length]
		}
	}
	for round := range rounds {
		varied := slices.Clone(key)
		for i := range varied {
			varied[i] ^= byte(round)
		}
		stream, _ := rc4.NewCipher(varied) // it fails only for a key of another length
		stream.XORKeyStream(proof, proof)
	}
	if !bytes.HasPrefix([]byte(as[string](f, dict["U"])), proof) {
		return nil
	}
	return key
}

// modernKey is algorithm 2.A.
func modernKey(revision int, user, wrapped []byte) []byte {
	if len(user) < 48 || len(wrapped) < 32 || !bytes.Equal(hashSalt(revision, user[32:40]), user[:32]) {
		return nil
	}
	block, _ := aes.NewCipher(hashSalt(revision, user[40:48]))
	cipher.NewCBCDecrypter(block, make([]byte, aes.BlockSize)).CryptBlocks(wrapped[:32], wrapped[:32])
	return wrapped[:32]
}

// hashSalt is algorithm 2.B, for an empty password.
func hashSalt(revision int, salt []byte) []byte {
	first := sha256.Sum256(salt)
	key := first[:]
	for round, more := 1, revision > 5; more; round++ {
		data := bytes.Repeat(key, 64)
		block, _ := aes.NewCipher(key[:16])
		cipher.NewCBCEncrypter(block, key[16:32]).CryptBlocks(data, data)
		sum := 0
		for _, c := range data[:16] {
			sum += int(c)
		}
		hash := sha256.New()
		switch sum % 3 {
		case 1:
			hash = sha512.New384()
		case 2:
			hash = sha512.New()
		}
		hash.Write(data)
		key, more = hash.Sum(nil), round < 64 || int(data[len(data)-1]) > round-32
	}
	return key[:32]
}

func (c *crypt) decrypt(stream *Stream, data io.Reader) io.Reader {
	object := []byte{byte(stream.number), byte(stream.number >> 8), byte(stream.number >> 16), byte(stream.generation), byte(stream.generation >> 8)}
	switch c.method {
	case "V2":
		keys, _ := rc4.NewCipher(md5Of(c.key, object)[:min(len(c.key)+5, 16)])
		return cipher.StreamReader{S: keys, R: data}
	case "AESV2":
		return decryptAES(md5Of(c.key, object, []byte("sAlT")), data)
	case "AESV3":
		return decryptAES(c.key, data)
	}
	return data
}

func decryptAES(key []byte, data io.Reader) io.Reader {
	input, buffer := bufio.NewReader(data), make([]byte, aes.BlockSize)
	block, err := aes.NewCipher(key)
	if n, _ := io.ReadFull(input, buffer); err != nil || n < aes.BlockSize {
		return bytes.NewReader(nil)
	}
	chain := cipher.NewCBCDecrypter(block, buffer)
	return blockwise(func() []byte {
		if _, err := io.ReadFull(input, buffer); err != nil {
			return nil
		}
		chain.CryptBlocks(buffer, buffer)
		if _, err := input.Peek(aes.BlockSize); err != nil {
			return buffer[:aes.BlockSize-min(buffer[aes.BlockSize-1], aes.BlockSize)]
		}
		return buffer
	})
}
