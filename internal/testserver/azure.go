package testserver

import (
	"context"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"
	"encoding/xml"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"sync/atomic"
	"syscall"
)

// AzureAccount is the name of the only account of an [Azure] server.
const AzureAccount = "millrace"

const azureKey = "not-a-secret"

// Azure is Azurite's blob service, which checks signatures. Only "install-tools full" installs it.
type Azure struct {
	*Process
	containerCount atomic.Int32
}

// StartAzure starts a new server.
func StartAzure() (*Azure, error) {
	program, err := FindProgram("", "azurite-blob")
	if err != nil {
		return nil, err
	}
	process, err := NewProcess("azure")
	if err != nil {
		return nil, err
	}
	s := &Azure{Process: process}
	cmd := s.NewCommand(program, "--blobHost", "127.0.0.1", "--blobPort", strconv.Itoa(s.Port),
		"--inMemoryPersistence", "--disableTelemetry", "--skipApiVersionCheck", "--silent")
	cmd.Env = append(cmd.Env, "AZURITE_ACCOUNTS="+AzureAccount+":"+s.GetKey())
	err = s.Start(cmd, syscall.SIGKILL, func(ctx context.Context) error {
		_, err := s.NewContainer(ctx)
		return err
	})
	if err != nil {
		s.Stop()
		return nil, err
	}
	return s, nil
}

// Endpoint returns the account's URL.
func (s *Azure) Endpoint() string {
	return "http://127.0.0.1:" + strconv.Itoa(s.Port) + "/" + AzureAccount
}

// GetKey returns the account's shared key.
func (s *Azure) GetKey() string { return base64.StdEncoding.EncodeToString([]byte(azureKey)) }

// GetSASToken returns an account SAS with all permissions that the tests need.
func (s *Azure) GetSASToken() string {
	const permissions, expiry, version = "rwdlc", "2999-01-01T00:00:00Z", "2019-12-12"
	fields := []string{AzureAccount, permissions, "b", "sco", "", expiry, "", "", version, ""}
	mac := hmac.New(sha256.New, []byte(azureKey))
	mac.Write([]byte(strings.Join(fields, "\n")))
	signature := base64.StdEncoding.EncodeToString(mac.Sum(nil))
	return url.Values{
		"sp": {permissions}, "ss": {"b"}, "srt": {"sco"}, "se": {expiry}, "sv": {version}, "sig": {signature},
	}.Encode()
}

// Env returns the environment variables that restrict a client to this server.
func (s *Azure) Env() []string {
	return []string{"AZURE_STORAGE_CONNECTION_STRING=AccountName=" + AzureAccount +
		";AccountKey=" + s.GetKey() + ";BlobEndpoint=" + s.Endpoint()}
}

// NewContainer creates a container and returns its name.
func (s *Azure) NewContainer(ctx context.Context) (string, error) {
	name := "container" + strconv.Itoa(int(s.containerCount.Add(1)))
	_, err := sendRequest(ctx, http.MethodPut, s.Endpoint()+"/"+name+"?restype=container&"+s.GetSASToken(), "")
	return name, err
}

// Objects returns the contents of the blobs in container, by key.
func (s *Azure) Objects(ctx context.Context, container string) (map[string]string, error) {
	containerURL := s.Endpoint() + "/" + container
	data, err := sendRequest(ctx, http.MethodGet, containerURL+"?restype=container&comp=list&"+s.GetSASToken(), "")
	if err != nil {
		return nil, err
	}
	var listing struct {
		Names []string `xml:"Blobs>Blob>Name"`
	}
	if err := xml.Unmarshal(data, &listing); err != nil {
		return nil, err
	}
	contents := map[string]string{}
	for _, name := range listing.Names {
		data, err := sendRequest(ctx, http.MethodGet, containerURL+"/"+url.PathEscape(name)+"?"+s.GetSASToken(), "")
		if err != nil {
			return nil, err
		}
		contents[name] = string(data)
	}
	return contents, nil
}
